import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
// The package's index would add its generated client for every kind to the bundle.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { CredentialsError } from "../errors";
import { type ClusterEntry, readKubeconfigFile, type UserEntry } from "./kubeconfig-file";

export interface ClusterChoice {
  /** One path, or several as in `KUBECONFIG`. By default `KUBECONFIG`, or else `~/.kube/config`. */
  kubeconfig?: string;
  /** By default the current context. */
  context?: string;
  skipTlsVerify?: boolean;
  /** As kubectl's `--as`, `--as-uid` and `--as-group`. Each that is set replaces the kubeconfig's own. */
  impersonate?: Pick<UserEntry, "impersonateUser" | "impersonateUid" | "impersonateGroups">;
  supervisor?: LoginSupervisor;
}

/**
 * Limits logins in an editor, which stays open while its user is away. With it, a failed exec plugin is not
 * run again. Without it, a plugin shares this process's terminal.
 */
export interface LoginSupervisor {
  /** Ends a login that is under way or waiting for its turn. */
  closed?: AbortSignal;
  /** Called as an exec plugin starts. The result gets what it prints for the user, such as a device code. */
  watchPlugin?(): { write(text: string): void; end(): void };
  /** Whether the login in a kubeconfig that was read again may be used without asking the user. */
  allows(config: KubeConfig): boolean;
}

/** The library's name for the context of a pod's own ServiceAccount. */
export const POD_CONTEXT = "inClusterContext";
const POD_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/**
 * Merges kubeconfig files as kubectl does: a missing file is passed over, and the first definition wins. In a pod,
 * its ServiceAccount is the current context if no file names one.
 */
export function readKubeConfig(kubeconfig?: string): KubeConfig {
  const paths = (kubeconfig || process.env.KUBECONFIG || defaultPath()).split(delimiter).filter(Boolean);
  const files = paths.filter((path) => existsSync(path)).map(readKubeconfigFile);
  // A mistyped --kubeconfig must not lead to the cluster that hosts this pod.
  if (isInPod() && (files.length > 0 || !kubeconfig) && !files.some((file) => file.currentContext))
    files.push(podKubeconfig());
  if (files.length === 0) {
    const noToken =
      process.env.KUBERNETES_SERVICE_HOST && !isInPod() ? `, and no token in ${POD_ACCOUNT}` : "";
    throw new CredentialsError(`there is no kubeconfig at ${paths.join(" or ")}${noToken}`);
  }

  const merged = new KubeConfig();
  // Lookups take the first entry of a name, so the lists need only be in order.
  merged.loadFromOptions({
    clusters: files.flatMap((file) => file.clusters),
    users: files.flatMap((file) => file.users),
    contexts: files.flatMap((file) => file.contexts),
    currentContext: files.find((file) => file.currentContext)?.currentContext ?? "",
  });
  return merged;
}

/** The configuration with the chosen context made current, in memory only. No other context is checked. */
export function loadKubeConfig(choice: ClusterChoice): KubeConfig {
  const config = readKubeConfig(choice.kubeconfig);
  const context = choice.context || config.getCurrentContext();
  if (!context) throw new CredentialsError("the kubeconfig has no current context");
  if (!config.getContextObject(context)) {
    throw new CredentialsError(`the kubeconfig has no context named "${context}"`);
  }
  config.setCurrentContext(context);
  const cluster = config.getCurrentCluster();
  if (!cluster || !/^https?:/i.test(cluster.server) || !URL.canParse(cluster.server)) {
    throw new CredentialsError(`the context "${context}" has no cluster with a valid server URL`);
  }
  const conflict = conflictIn(cluster, config.getCurrentUser() ?? { name: "" });
  if (conflict) throw new CredentialsError(`the context "${context}" has ${conflict}`);
  return config;
}

/** The namespace that kubectl would use. In a pod that is the pod's own, whichever cluster the context names. */
export function defaultNamespaceOf(config: KubeConfig): string {
  const named = config.getContextObject(config.getCurrentContext())?.namespace;
  if (named || !isInPod()) return named || "default";
  const file = `${POD_ACCOUNT}/namespace`;
  return process.env.POD_NAMESPACE || (existsSync(file) && readFileSync(file, "utf8").trim()) || "default";
}

function defaultPath(): string {
  const { HOME, HOMEDRIVE, HOMEPATH } = process.env;
  // On Windows, kubectl prefers these two to the user's profile, if they have a kubeconfig.
  const others = process.platform === "win32" ? [HOME, HOMEDRIVE && HOMEPATH && HOMEDRIVE + HOMEPATH] : [];
  const pathIn = (home: string): string => join(home, ".kube", "config");
  // A pod's user may have no entry in /etc/passwd, and `homedir` would then throw.
  return pathIn(
    others.find((home) => home && existsSync(pathIn(home))) ?? (isInPod() ? (HOME ?? "/") : homedir()),
  );
}

function isInPod(): boolean {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  return Boolean(host && port) && existsSync(`${POD_ACCOUNT}/token`);
}

function podKubeconfig(): KubeConfig {
  const pod = new KubeConfig();
  pod.loadFromCluster();
  // The library takes some ports to mean plain HTTP, and does not know of POD_NAMESPACE.
  pod.clusters = pod.clusters.map((one) => ({ ...one, server: one.server.replace(/^http:/, "https:") }));
  pod.contexts = pod.contexts.map((one) => ({ ...one, namespace: undefined }));
  return pod;
}

/** What kubectl refuses, because it leaves in doubt whom to trust or who to be. */
function conflictIn(cluster: ClusterEntry, user: UserEntry): string | undefined {
  const { impersonateUid, impersonateGroups = [], impersonateExtra = {} } = user;
  const impersonates = impersonateUid || impersonateGroups.length + Object.keys(impersonateExtra).length > 0;
  const both = (a: string, b = `${a}-data`): string => `both ${a} and ${b}. Remove one of them`;
  const conflicts: [applies: unknown, description: string][] = [
    [cluster.caFile && cluster.caData, both("certificate-authority")],
    [cluster.skipTLSVerify && (cluster.caFile || cluster.caData), both("a CA", "insecure-skip-tls-verify")],
    [user.certFile && user.certData, both("client-certificate")],
    [user.keyFile && user.keyData, both("client-key")],
    [user.token && (user.username || user.password), both("a token", "a username")],
    [(user.certFile || user.certData) && !(user.keyFile || user.keyData), "a client certificate with no key"],
    [impersonates && !user.impersonateUser, "as-groups, as-uid or as-user-extra, but no user in `as`"],
  ];
  return conflicts.find(([applies]) => applies)?.[1];
}
