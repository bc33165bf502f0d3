import { createHash } from "node:crypto";
import { delimiter, resolve } from "node:path";
import type { Cluster, User } from "@kubernetes/client-node/dist/config_types.js";

/** The setting's paths made absolute. Undefined leaves the choice to `KUBECONFIG` and `~/.kube/config`. */
export function expandPaths(setting: string, home: string, folder = home): string | undefined {
  const expand = (path: string): string =>
    resolve(
      folder,
      path
        .replace(/^(?:~|\$\{userHome\})(?=[/\\]|$)/, () => home)
        .replace(/^\$\{workspaceFolder\}/, () => folder),
    );
  const paths = setting.split(delimiter).map((path) => path.trim());
  return paths.filter(Boolean).map(expand).join(delimiter) || undefined;
}

export interface LoginRisk {
  /** What connecting would do, in words that complete "Connecting would". */
  effect: string;
  /** Changes with anything that changes the effect, so that one consent covers one login. */
  fingerprint: string;
}

/** What a login could do to this machine: a kubeconfig can run a command, or send any file to a server. */
export function loginRiskOf(user: User | null, cluster: Cluster | null): LoginRisk | undefined {
  const { exec, authProvider, certFile, keyFile } = user ?? {};
  const provider = authProvider?.config ?? {};
  const plugin = exec ?? provider.exec;
  const command = plugin ? [plugin.command, plugin.args] : [provider["cmd-path"], provider["cmd-args"]];
  const files = [provider.tokenFile, certFile, keyFile].filter(Boolean);
  const effects = [
    command[0] && `run ${command.flat().filter(Boolean).join(" ")}`,
    files.length > 0 && `log in to ${cluster?.server} with ${files.join(" and ")}`,
  ].filter(Boolean);
  if (effects.length === 0 && !authProvider) return undefined;

  const login = [exec, authProvider?.name, command, provider.exec, files, cluster?.server, cluster?.proxyUrl];
  return {
    effect: effects.join(", and ") || `log in to ${cluster?.server} through ${authProvider?.name}`,
    fingerprint: createHash("sha256").update(JSON.stringify(login)).digest("hex"),
  };
}
