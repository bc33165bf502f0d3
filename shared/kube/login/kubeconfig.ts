import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
// The package's index would add its generated client for every kind to the bundle.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import * as v from "valibot";
import { parse } from "yaml";
import { messageOf } from "../../util/text";
import { CredentialsError } from "../errors";

export interface ClusterChoice {
  /** One path, or several as in `KUBECONFIG`. By default `KUBECONFIG`, the pod's account, or `~/.kube/config`. */
  kubeconfig?: string;
  /** By default the current context. */
  context?: string;
  skipTlsVerify?: boolean;
  supervisor?: LoginSupervisor;
}

/**
 * Limits logins in an editor, which stays open while its user is away. With it, a failed exec plugin is not
 * run again.
 */
interface LoginSupervisor {
  /** Ends a login that is under way or waiting for its turn. */
  closed?: AbortSignal;
  /** Whether the login in a kubeconfig that was read again may be used without asking the user. */
  allows(config: KubeConfig): boolean;
}

/** Merges kubeconfig files as kubectl does: a missing file is passed over, and the first definition wins. */
export function readKubeConfig(kubeconfig?: string): KubeConfig {
  const merged = new KubeConfig();
  const named = kubeconfig || process.env.KUBECONFIG;
  if (!named && process.env.KUBERNETES_SERVICE_HOST) {
    merged.loadFromCluster();
    return merged;
  }

  const paths = (named || join(homedir(), ".kube", "config")).split(delimiter).filter(Boolean);
  const files = paths.filter((path) => existsSync(path)).map(readFile);
  if (files.length === 0) throw new CredentialsError(`there is no kubeconfig at ${paths.join(" or ")}`);

  // Lookups take the first entry of a name, so the lists need only be in order.
  merged.loadFromOptions({
    clusters: files.flatMap((file) => file.clusters),
    users: files.flatMap((file) => file.users),
    contexts: files.flatMap((file) => file.contexts),
    currentContext: files.find((file) => file.currentContext)?.currentContext ?? "",
  });
  return merged;
}

/** The configuration with the chosen context made current, in memory only. */
export function loadKubeConfig(choice: ClusterChoice): KubeConfig {
  const config = readKubeConfig(choice.kubeconfig);
  const context = choice.context || config.getCurrentContext();
  if (!context) throw new CredentialsError("the kubeconfig has no current context");
  if (!config.getContextObject(context)) {
    throw new CredentialsError(`the kubeconfig has no context named "${context}"`);
  }
  config.setCurrentContext(context);
  if (!URL.canParse(config.getCurrentCluster()?.server ?? "")) {
    throw new CredentialsError(`the context "${context}" has no cluster with a valid server URL`);
  }
  return config;
}

const TokenFileUser = v.object({ name: v.string(), user: v.object({ tokenFile: v.string() }) });
const WithUsers = v.object({ users: v.array(v.unknown()) });

function readFile(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    // A pretty error would quote the file, which holds credentials.
    const document: unknown = parse(readFileSync(path, "utf8"), { prettyErrors: false, uniqueKeys: false });
    config.loadFromString(JSON.stringify(document ?? {}));
    config.makePathsAbsolute(dirname(path));
    for (const { exec } of config.users) {
      // As in kubectl, a bare name is looked for on PATH, and a path starts at the kubeconfig.
      if (typeof exec?.command === "string" && basename(exec.command) !== exec.command)
        exec.command = resolve(dirname(path), exec.command);
    }

    // The library ignores the standard `tokenFile`, and would send requests with no credentials.
    const entries = v.is(WithUsers, document) ? document.users : [];
    for (const { name, user } of entries.filter((entry) => v.is(TokenFileUser, entry))) {
      const authProvider = {
        name: "tokenFile",
        config: { tokenFile: resolve(dirname(path), user.tokenFile) },
      };
      config.users = config.users.map((known) => (known.name === name ? { ...known, authProvider } : known));
    }
  } catch (error) {
    throw new CredentialsError(`cannot read the kubeconfig ${path}: ${messageOf(error)}`);
  }
  return config;
}
