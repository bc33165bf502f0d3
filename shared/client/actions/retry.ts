import { ROLLOUT_RETRY } from "../../features/common/annotations";
import { describeRef, type ObjectRef } from "../../kube/objects";
import { type Finding, isProblem } from "../../protocol/findings";
import type { AgentStatus } from "../../protocol/status";
import { type ActionClients, hearAgent, type Outcome, observes, summarize } from "./outcome";

function rolloutOf(status: AgentStatus, object: ObjectRef): Finding[] {
  return status.findingsOn(object).filter(({ feature }) => feature === "rollout" || feature === "reload");
}

function mayBeRetried({ state, actions }: Finding): boolean {
  return isProblem(state) || (actions?.includes("retry") ?? false);
}

/** Throws if the agent reports nothing that a retry could change. */
export async function checkRetry({ feed }: ActionClients, object: ObjectRef): Promise<void> {
  const status = await hearAgent(feed);
  if (typeof status !== "string" && !rolloutOf(status, object).some(mayBeRetried)) {
    throw new Error(
      `The agent reports no halted rollout of ${describeRef(object)}, so there is nothing to retry.`,
    );
  }
}

export async function retry({ cluster, feed, requests }: ActionClients, object: ObjectRef): Promise<Outcome> {
  const stateOf = (status: AgentStatus): string =>
    rolloutOf(status, object)
      .map(({ reason, since }) => `${reason} ${since}`)
      .join();
  const status = await hearAgent(feed);
  const before = typeof status === "string" ? undefined : stateOf(status);
  await requests.retry(object);

  const what = `${describeRef(object)} in ${cluster.context}`;
  const message = `Set ${ROLLOUT_RETRY} on ${what}.`;
  if (typeof status === "string") return { message, warning: `No agent has confirmed that. ${status}` };
  const changed = await observes(feed, (now) => stateOf(now) !== before);
  const state = summarize(rolloutOf(feed.view?.status ?? status, object));
  return changed
    ? { message: `Retried ${what}: ${state}.` }
    : { message, warning: `The agent reports no change: ${state}.` };
}
