import { setTimeout as delay } from "node:timers/promises";
import * as v from "valibot";
import { Cluster } from "../shared/client/cluster/cluster";
import { AgentRequests } from "../shared/client/requests";
import { endPauses } from "../shared/install/pauses/resume";
import { PAUSED_AT_FLAG } from "../shared/install/pauses/scope";
import { describeRef } from "../shared/kube/objects";
import { checkReachable } from "./check-reachable";
import type { Options } from "./options";

/** Time for the agent to see that it is paused, and for its writes in flight to finish. */
const SETTLE_MS = 2000;

const WithReloadFlags = v.object({ [PAUSED_AT_FLAG]: v.string() });

/**
 * Resumes the Deployments that the agent has paused. `helm uninstall` runs this while the agent is still up,
 * so it pauses the agent first.
 */
export async function endPausesForUninstall({ flags, settings }: Options): Promise<string[]> {
  const { ownNamespace, scope = [], dryRun } = settings;
  if (dryRun) return [];
  const cluster = new Cluster({ context: flags.context, skipTlsVerify: flags["insecure-skip-tls-verify"] });
  const pausedAtKey = v.parse(WithReloadFlags, flags)[PAUSED_AT_FLAG];
  try {
    await checkReachable(cluster.client, (message) => process.stderr.write(`${message}\n`));
    await new AgentRequests(cluster, ownNamespace).pause({ type: "agent" });
    await delay(SETTLE_MS);
    const resumed = await endPauses(cluster.client, { namespaces: scope, pausedAtKey });
    return resumed.map((deployment) => `Resumed ${describeRef(deployment)}.`);
  } finally {
    cluster.close();
  }
}
