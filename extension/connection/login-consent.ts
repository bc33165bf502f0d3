import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { confirm } from "../ui/dialogs";
import { type LoginRisk, loginRiskOf } from "./kubeconfig";
import type { Cluster } from "./session";
import type { ExtensionSettings } from "./settings";

/** What the login of the current context would do, if the user has yet to agree to that. */
export function unconsentedRisk(config: KubeConfig, settings: ExtensionSettings): LoginRisk | undefined {
  const risk = loginRiskOf(config.getCurrentUser(), config.getCurrentCluster());
  return risk && settings.needsConsent(risk) ? risk : undefined;
}

/** Asks before a risky login from a kubeconfig that the workspace supplies. False if the user declines. */
export async function confirmLogin(
  { credentials, context }: Cluster,
  settings: ExtensionSettings,
): Promise<boolean> {
  const risk = unconsentedRisk(credentials.kubeConfig, settings);
  if (!risk) return true;
  const detail = [`This workspace's settings chose the kubeconfig. Connecting would ${risk.effect}.`];
  if (!(await confirm(`Connect to ${context} with this workspace's kubeconfig?`, detail, "Connect")))
    return false;
  await settings.consent(risk);
  return true;
}
