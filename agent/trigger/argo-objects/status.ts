import type { Condition, Report } from "../../../shared/features/common/report";
import { rfc3339 } from "../../../shared/features/trigger/events/event";
import type { TriggerConditionReason } from "../../../shared/protocol/reasons/trigger";
import { truncate } from "../../../shared/util/text";
import type { ReconcileResult } from "../../engine/controller";
import type { Engine } from "../../engine/engine";
import { explainUnwritten } from "../../engine/write/write-result";
import type { ArgoObject, StoredCondition } from "./argo-object";

interface ConditionFailure {
  reason: Condition["reason"] | TriggerConditionReason;
  message: string;
}

/** By type, why each condition is false, or undefined if it is true. */
export type WantedConditions = Readonly<Record<string, ConditionFailure | undefined>>;

const MAX_MESSAGE_LENGTH = 1000;

/** Returns the conditions to store, or undefined if the stored ones are already the same. */
export function planConditions(
  stored: readonly StoredCondition[],
  wanted: WantedConditions,
  now: number,
): StoredCondition[] | undefined {
  let differs = false;
  const planned = Object.entries(wanted).map(([type, failure]) => {
    const before = stored.find((condition) => condition.type === type);
    const status = failure ? "False" : "True";
    const [reason, message] = [failure?.reason, failure && truncate(failure.message, MAX_MESSAGE_LENGTH)];
    differs ||= before?.status !== status || before.reason !== reason || before.message !== message;
    const lastTransitionTime = (before?.status === status && before.lastTransitionTime) || rfc3339(now);
    return { type, status, reason, message, lastTransitionTime };
  });
  return differs ? [...planned, ...stored.filter(({ type }) => !Object.hasOwn(wanted, type))] : undefined;
}

/** Stores the conditions, if there are any and they have changed, and adds a finding to the result if that fails. */
export async function withStatus(
  { writer }: Engine,
  { meta, conditions: stored }: ArgoObject<unknown>,
  wanted: WantedConditions | undefined,
  reconciled: ReconcileResult,
): Promise<ReconcileResult> {
  const conditions = wanted && planConditions(stored, wanted, Date.now());
  if (!conditions) return reconciled;
  const result = await writer.send({
    verb: "patch",
    target: meta,
    cause: meta,
    subresource: "status",
    body: { status: { conditions } },
    // Argo may have added its finalizer since the object was read, and then Undrift must not write to it.
    expect: meta,
    intent: JSON.stringify([meta.uid, stored.map(({ status, message }) => [status, message]), wanted]),
  });
  if (result.outcome === "written" || (result.outcome === "held" && result.reason !== "Braked"))
    return reconciled;

  const { condition, retry, requeueAfterMs } = explainUnwritten(result, "write the object's status");
  const findings: Report[] =
    condition.reason === "Conflict" ? [] : [{ ...condition, object: meta, summary: "status not written" }];
  return {
    findings: [...reconciled.findings, ...findings],
    retry: retry || reconciled.retry,
    requeueAfterMs: requeueAfterMs ?? reconciled.requeueAfterMs,
  };
}
