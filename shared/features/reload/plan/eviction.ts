import type { ReplacementRequests } from "../../../../agent/replace/requests";
import { isAppsKind } from "../../../kube/workloads";
import type { Condition } from "../../../protocol/report";
import type { AnnotationFix } from "../../common/lint";
import { ROLLOUT } from "../../rollout/annotations";
import type { ConfigDependency } from "../model/dependency-index";
import { COMPLETE, type WorkloadProgress } from "../model/progress";
import { parseSourceKeys, type WorkloadRecord } from "../model/record";
import type { Workload } from "../model/workload";
import { describeSources } from "./waits";

// A workload that has opted in to rollout is reloaded without a stamp: its pods are evicted one at a time.

const OPT_IN: AnnotationFix = { key: ROLLOUT, value: "true" };
const EVICTING = { state: "rolling", detail: "its pods are being evicted", deadline: true } as const;
const STALLS = ["NotReady", "NotRecreated"];

export function handsOver(
  { meta, optedInToRollout: evictable }: Workload,
  requests: ReplacementRequests,
): boolean {
  return evictable && requests.isServed(meta);
}

/** Makes the last reload one by eviction. The token is stored, so that a crash does not repeat it. */
export function handOver(record: WorkloadRecord, token: string): WorkloadRecord {
  if (!record.last) return record;
  const last = { ...record.last, phase: "rolling" as const, stamp: undefined, oldShape: undefined, token };
  return { ...record, last, reverts: undefined };
}

/** Asks for the pods to be replaced, and says how far that has come. Undefined unless that is under way. */
export function followHandover(
  workload: Workload,
  record: WorkloadRecord | undefined,
  requests: ReplacementRequests,
): WorkloadProgress | undefined {
  const { meta, kind, templateHash: shape } = workload;
  const last = record?.uid === meta.uid ? record.last : undefined;
  const isOpen = last?.token !== undefined && last.phase === "rolling";
  if (!isOpen || !handsOver(workload, requests)) {
    requests.withdraw(meta);
    const { progress } = workload;
    // A stamp from before the opt-in has outdated the pods, and rollout evicts them for that.
    if (progress.state === "waiting" && progress.reason === "OnDelete" && handsOver(workload, requests))
      return EVICTING;
    // A new template replaces the pods too.
    if (!isOpen || (kind !== "Owner" && shape !== last.shape)) return undefined;
    return {
      state: "waiting",
      reason: "NeedsOptIn",
      summary: "evictions are off",
      cause: `${ROLLOUT} is no longer in effect`,
    };
  }

  const cause = describeSources(parseSourceKeys(last.causes));
  const answer = requests.ask(meta, { token: last.token ?? "", cause });
  if (answer?.done) return COMPLETE;
  const { state, reason, summary, message } = answer?.condition ?? {};
  if (!reason || !summary || state === "pending") return { ...EVICTING, detail: summary ?? EVICTING.detail };
  if (STALLS.includes(reason)) return { state: "stalled", cause: `${reason}: ${message}` };
  return {
    state: "waiting",
    reason,
    summary,
    cause: `their eviction is held (${message?.replace(/\.$/, "")})`,
  };
}

/** An operator's bare pods have no template to stamp, so the change stays due until they may be evicted. */
export function needsOptIn(due: readonly ConfigDependency[]): Condition & { fix: AnnotationFix } {
  const sources = describeSources(due);
  return {
    state: "drifted",
    reason: "NeedsOptIn",
    summary: `pods outdated: ${sources} changed`,
    message: `${sources} changed, and only new pods take that in; set ${ROLLOUT} to "true" and Undrift evicts them one at a time.`,
    fix: OPT_IN,
  };
}

/** Adds the way out to a condition on a stamp that replaced no pods. */
export function suggestOptIn(
  condition: Condition,
  { kind, optedInToRollout: evictable }: Workload,
): Condition & { fix?: AnnotationFix } {
  const helps = ["RestartUndone", "Reverted", "OnDelete", "NeedsOptIn"].includes(condition.reason);
  if (!helps || evictable || !isAppsKind(kind)) return condition;
  const message = `${condition.message} With ${ROLLOUT}: "true", Undrift evicts the pods and leaves the template alone.`;
  return { ...condition, message, fix: OPT_IN };
}
