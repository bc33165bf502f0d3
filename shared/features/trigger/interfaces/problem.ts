import type { CommonReason } from "../../../protocol/reasons/common";
import type { TriggerReason } from "../../../protocol/reasons/trigger";
import type { Condition } from "../../common/report";

/** Why a trigger or a source failed. It holds nothing of an event, so it may be streamed and logged. */
export interface TriggerProblem {
  state: Condition["state"];
  reason: TriggerReason | CommonReason;
  /** A clause that can follow a colon. It has no full stop. */
  cause: string;
  /** Argo Events takes this outcome for a success, so it is reported but leads to no retry and no `dlqTrigger`. */
  isFinal?: boolean;
}

/** `action` completes "Undrift could not". */
export function conditionFor({ state, reason, cause }: TriggerProblem, action: string): Condition {
  return { state, reason, summary: `cannot ${action}`, message: `Undrift could not ${action}: ${cause}.` };
}
