import { RELOAD_PROMOTED } from "../../features/reload/annotations";
import { describeRef, type ObjectRef } from "../../kube/objects";
import type { Finding } from "../../protocol/findings";
import type { AgentStatus } from "../../protocol/status";
import { count } from "../../util/text";
import { type ActionClients, hearAgent, NO_EFFECT_SEEN, type Outcome, observes } from "./outcome";

/** The hold that a person is about to lift. If the source changes meanwhile, the token lifts nothing. */
export interface PromotionPlan {
  source: ObjectRef;
  token: string;
  held: number;
  /** Sentences to show before the user confirms. */
  preview: string[];
}

function stageOf(status: AgentStatus, source: ObjectRef): Finding | undefined {
  return status.findingsOn(source).find(({ staging }) => staging);
}

/** Throws if no change to the source is held. */
export async function planPromotion({ feed }: ActionClients, source: ObjectRef): Promise<PromotionPlan> {
  const name = describeRef(source);
  const status = await hearAgent(feed);
  if (typeof status === "string")
    throw new Error(`Only the agent can say which change to ${name} is held. ${status}`);
  const { staging, summary } = stageOf(status, source) ?? {};
  if (!staging?.promotion) {
    const [other] = status.findings.mentioning(source).flatMap(({ heldBy }) => heldBy ?? []);
    const hint = other ? ` Promote ${describeRef(other)}, where the change that is held began.` : "";
    throw new Error(`The agent holds no change to ${name}, so there is nothing to promote.${hint}`);
  }
  const { promotion: token, held } = staging;
  const preview = [`Now: ${summary}.`, `Undrift will restart the ${count(held, "workload")} that it holds.`];
  return { source, token, held, preview };
}

export async function promote(
  { cluster, feed, requests }: ActionClients,
  { source, token, held }: PromotionPlan,
): Promise<Outcome> {
  await requests.promote(source, token);
  const what = `${describeRef(source)} in ${cluster.context}`;
  const message = `Set ${RELOAD_PROMOTED} on ${what}.`;
  const tokenIn = (status: AgentStatus): string | undefined => stageOf(status, source)?.staging?.promotion;
  if (!(await observes(feed, (status) => tokenIn(status) !== token)))
    return { message, warning: NO_EFFECT_SEEN };
  const still = feed.view && tokenIn(feed.view.status) && stageOf(feed.view.status, source);
  return still
    ? { message, warning: `The source has changed again, or has another hold: ${still.summary}.` }
    : { message: `Promoted the change to ${what}, which releases ${count(held, "workload")}.` };
}
