import { hasStatus } from "../../kube/errors";
import type { ResyncAnswer } from "../../protocol/messages";
import type { Cluster } from "../cluster/cluster";
import { readObject } from "../cluster/live-object";
import type { ActionTarget } from "../status/target";
import { waitForResyncAnswer } from "../stream/resync-answer";
import { type ActionClients, type Outcome, unheardAgents } from "./outcome";
import { namespaceRef } from "./pause-carriers";
import { whyUnwatched } from "./watched";

/** Throws if the target is a namespace that does not exist. If the user may not read it, the agent's answer tells. */
export async function checkResync(cluster: Cluster, target: ActionTarget): Promise<void> {
  if (target.type !== "namespace") return;
  const exists = await readObject(cluster, namespaceRef(target.namespace)).catch((error: unknown) => {
    if (hasStatus(error, 403)) return true;
    throw error;
  });
  if (!exists) throw new Error(`There is no namespace ${target.namespace} in ${cluster.context}.`);
}

/** Asks for a resync and waits for the answer. Throws at once, with nothing written, if no agent would answer. */
export async function resync(
  { cluster, feed, requests }: ActionClients,
  target: ActionTarget,
  waiting: { timeoutMs?: number; signal?: AbortSignal },
): Promise<Outcome & { answer: ResyncAnswer }> {
  await checkResync(cluster, target);
  const { view } = feed;
  // An agent on this machine is asked directly, and Events do not say what is watched.
  const status =
    view?.live && view.status.agent.loaded && !view.status.agent.local && !view.status.agent.fromEvents
      ? view.status
      : undefined;
  const unwatched = status && (await whyUnwatched(cluster, status, target));
  if (unwatched) throw new Error(`Nothing was resynced. ${unwatched}`);

  const answer = await waitForResyncAnswer(feed, await requests.resync(target), waiting);
  const unheard = status && target.type !== "object" ? unheardAgents(status) : [];
  // With these outcomes the resync may have failed, or found nothing to work on.
  const lead =
    answer.outcome === "error" || answer.outcome === "inactive"
      ? `The agent in ${cluster.context} answered:`
      : `Resynced in ${cluster.context}.`;
  return {
    answer,
    message: `${lead} ${answer.message}`,
    warning: unheard.length > 0 ? `Not every agent was asked. ${unheard.join(" ")}` : undefined,
  };
}
