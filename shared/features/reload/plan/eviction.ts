import type { RolloutReason } from "../../../protocol/reasons/rollout";
import type { ReplacementRequest, ReplacementStatus } from "../../common/replace/request";
import { ROLLOUT } from "../../rollout/annotations";
import type { ConfigDependency } from "../model/dependency-index";
import { COMPLETE, type WorkloadProgress } from "../model/progress";
import { parseSourceKeys, type ReloadRecord, type WorkloadRecord } from "../model/record";
import { sourceRef } from "../model/source";
import type { Workload } from "../model/workload";
import { describeSources } from "../references";

// A workload that has opted in to rollout is reloaded without a stamp: its pods are evicted one at a time.

export interface EvictionContext {
  workload: Workload;
  /** Rollout runs, and can evict the pods of this kind. */
  kindIsEvictable: boolean;
  /** What rollout last said of a request for this workload. */
  replacement: ReplacementStatus | undefined;
}

const EVICTING = { state: "rolling", detail: "its pods are being replaced", hasDeadline: true } as const;
const STALLS = ["NotReady", "NotRecreated"] as const satisfies readonly RolloutReason[];

export function restartsByEviction({ workload, kindIsEvictable }: EvictionContext): boolean {
  return workload.optedInToRollout && kindIsEvictable;
}

/** Makes the last reload one by eviction. The token is stored, so that a crash does not repeat it. */
export function withEviction(record: WorkloadRecord, token: string): WorkloadRecord {
  if (!record.last) return record;
  const last = {
    ...record.last,
    phase: "rolling" as const,
    stamp: undefined,
    oldShape: undefined,
    rolledOut: undefined,
    token,
  };
  return { ...record, last, reverts: undefined };
}

/** The request that rollout should have for a workload with this record. */
export function replacementRequestOf(
  record: WorkloadRecord,
  context: EvictionContext & { dependencies: readonly ConfigDependency[] },
): ReplacementRequest | undefined {
  const open = openEviction(record, context.workload);
  if (!open || !restartsByEviction(context)) return undefined;
  const causes = parseSourceKeys(open.causes);
  const changed = context.dependencies.filter(({ key }) => open.causes.includes(key));
  const [writer, ...others] = new Set(changed.map(({ source }) => source?.meta.writer));
  return {
    token: open.token,
    cause: describeSources(causes),
    sources: causes.map((source) => sourceRef(source, context.workload.meta.namespace)),
    writer: others.length === 0 ? writer : undefined,
  };
}

/** How far the evictions have come. Undefined if the workload's own status is what counts. */
export function evictionProgress(
  record: WorkloadRecord | undefined,
  context: EvictionContext,
): WorkloadProgress | undefined {
  const { workload, replacement } = context;
  const { kind, templateHash, progress } = workload;
  const open = openEviction(record, workload);
  if (restartsByEviction(context)) {
    if (open) return replacement?.token === open.token ? progressFromStatus(replacement) : EVICTING;
    // A stamp from before the opt-in has outdated the pods, and rollout evicts them for that.
    return progress.state === "waiting" && progress.reason === "OnDelete" ? EVICTING : undefined;
  }
  // A new template replaces the pods too.
  if (!open || (kind !== "Owner" && templateHash !== open.shape)) return undefined;
  const cause = `${ROLLOUT} is no longer in effect`;
  return { state: "waiting", reason: "NeedsOptIn", summary: "evictions are off", cause };
}

/** The last reload, if it is one by eviction and has not finished. */
function openEviction(
  record: WorkloadRecord | undefined,
  { meta }: Workload,
): (ReloadRecord & { token: string }) | undefined {
  const last = record?.uid === meta.uid ? record.last : undefined;
  return last?.token !== undefined && last.phase === "rolling" ? { ...last, token: last.token } : undefined;
}

function progressFromStatus({ done, condition }: ReplacementStatus): WorkloadProgress {
  const { state, reason, summary, message } = condition;
  if (done) return COMPLETE;
  if (state === "pending") return { ...EVICTING, detail: summary };
  if (STALLS.some((stall) => stall === reason))
    return { state: "stalled", summary: reason, cause: `${reason}: ${message}` };
  const cause = `their replacement is held (${message.replace(/\.$/, "")})`;
  return { state: "waiting", reason, summary, cause };
}
