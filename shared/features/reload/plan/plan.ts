import type { BySourceKind } from "../annotations";
import type { ConfigDependency } from "../model/dependency-index";
import { formatMarker } from "../model/marker";
import { JUST_STARTED, type WorkloadProgress } from "../model/progress";
import type { WorkloadRecord } from "../model/record";
import type { ReloadSettings } from "../model/settings";
import type { Stamp } from "../model/stamps";
import type { Workload } from "../model/workload";
import { applyAcceptance, checkPods, type PodCheck, type PodCheckContext } from "./check-pods";
import { type EvictionContext, evictionProgress, restartsByEviction, withEviction } from "./eviction";
import { type CronJobContext, type Exemption, lacksOptIn, temporaryExemptionOf } from "./exemptions";
import { stampsFor } from "./stamping";
import { afterRestart, type RecordContext, type SkippedChange, updateRecord } from "./update-record";
import { type RestartWait, waitForAnnotations, waitForOptIn, waitForRepair } from "./waits";

/** All that was observed of one workload. The planner reads nothing else, and changes none of it. */
export interface ReloadInput
  extends Omit<RecordContext, "progress" | "stampsTemplate" | "replacesPods">,
    PodCheckContext,
    EvictionContext,
    CronJobContext {
  settings: ReloadSettings;
  /** The ledger's record under the workload's name. */
  stored: WorkloadRecord | undefined;
  /** Set while old pods still run although the workload's status is complete. */
  oldPods: WorkloadProgress | undefined;
  /** As the last plan returned it. */
  awaitsRepairSince: number | undefined;
  patternProblems: BySourceKind<readonly string[]>;
}

/** Where a workload stands, before or after a restart. Its findings are made from this. */
export interface ReloadStatus {
  record: WorkloadRecord;
  progress: WorkloadProgress;
  /** The sources whose change calls for a restart that has not begun. */
  due: readonly ConfigDependency[];
  /** The mirrors that differ from their sources. No restart begins until they are repaired. */
  awaitingRepair: readonly ConfigDependency[];
  exemption: Exemption | undefined;
  /** Whether the pods run what the baselines say. Undefined while a restart is due or under way. */
  podCheck?: PodCheck;
}

export interface PlannedRestart {
  /** `write` stamps the workload, or creates a Job. `evict` writes nothing, and asks rollout to evict the pods. */
  method: "write" | "evict";
  /** The value for `undrift.dev/reloaded`. */
  marker: string;
  stamps: readonly Stamp[];
  /** Set if the workload's own annotations do not allow the restart yet. */
  postponed: RestartWait | undefined;
  /** It holds only once the restart has been made. Until then its record must not be stored. */
  statusAfter: ReloadStatus;
}

export interface ReloadPlan {
  /** Its record is to be stored, whether or not a restart follows. */
  status: ReloadStatus;
  /** The changes that restart nothing. */
  skipped: readonly { dependency: ConfigDependency; reason: SkippedChange["reason"] | Exemption["reason"] }[];
  /** Why no restart can be planned, although a source has changed. */
  blocked?: RestartWait;
  /** The caller may still delay it, for its debounce and its limits. */
  restart?: PlannedRestart;
  awaitsRepairSince?: number;
}

/** Decides what to store of a workload, and whether and how to restart it. */
export function planReload(input: ReloadInput): ReloadPlan {
  const { workload, stored, oldPods, now } = input;
  const context: RecordContext = {
    ...input,
    progress: evictionProgress(stored, input) ?? oldPods ?? workload.progress,
    stampsTemplate: hasStampedTemplate(workload) && !restartsByEviction(input),
    replacesPods: !restartsByEviction(input) && !keepsOldPods(workload),
  };
  const { status, skipped } = planStatus(input, context);
  const { due, awaitingRepair } = status;

  if (awaitingRepair.length > 0) {
    const { awaitsRepairSince = now } = input;
    const blocked = waitForRepair(awaitingRepair, due, now - awaitsRepairSince);
    return { status, skipped, blocked, awaitsRepairSince };
  }
  if (due.length === 0) return { status: withPodCheck(status, input), skipped };
  if (lacksOptIn(workload)) return { status, skipped, blocked: waitForOptIn(due) };
  return { status, skipped, restart: planRestart(input, context, status) };
}

function planStatus(input: ReloadInput, context: RecordContext): Pick<ReloadPlan, "status" | "skipped"> {
  const { skipped, ...update } = updateRecord(input.stored, context);
  const exemption = temporaryExemptionOf(input.workload, input);
  const accepted = applyAcceptance(update.record, input.stored?.uid !== input.workload.meta.uid, input);
  const record = exemption ? afterRestart(accepted, update.due, context) : accepted;
  const status = { ...update, record, progress: context.progress, exemption };
  if (exemption) {
    const exempted = update.due.map((dependency) => ({ dependency, reason: exemption.reason }));
    return { status: { ...status, due: [] }, skipped: [...skipped, ...exempted] };
  }
  if (record.last?.phase !== "undone" || !restartsByEviction(input)) return { status, skipped };

  // The opt-in may come only after a stamp has been undone. Evictions then finish that restart.
  const evicting = withEviction(record, `${record.count}.${record.last.at}`);
  const progress = evictionProgress(evicting, input) ?? JUST_STARTED;
  return { status: { ...status, record: evicting, progress }, skipped };
}

function withPodCheck(status: ReloadStatus, input: ReloadInput): ReloadStatus {
  if (status.exemption || (status.record.last?.phase ?? "done") !== "done") return status;
  const { record, check } = checkPods(status.record, input);
  return { ...status, record, podCheck: check };
}

function planRestart(input: ReloadInput, context: RecordContext, status: ReloadStatus): PlannedRestart {
  const { workload, settings, digest, now } = input;
  const { record, due } = status;
  const count = record.count + 1;
  const marker = formatMarker({ count, digest });
  const evicts = restartsByEviction(input);
  const stamps = evicts ? [] : stampsFor({ workload, causes: due, strategy: settings.strategy, marker, now });
  const restarted = afterRestart(record, due, context, { count, stamps });
  return {
    method: evicts ? "evict" : "write",
    marker,
    stamps,
    postponed: waitForAnnotations(workload, due, now),
    statusAfter: {
      ...status,
      record: evicts ? withEviction(restarted, marker) : restarted,
      progress: JUST_STARTED,
      due: [],
    },
  };
}

/** A stamp replaces no pod until a person deletes it, or resumes the rollout. */
function keepsOldPods({ kind, replicas, suspended, pausedAt }: Workload): boolean {
  return replicas?.onDelete === true || (kind === "Deployment" && suspended && pausedAt === undefined);
}

/** Whether a restart leaves its stamps on the workload's own template, where another client can remove them. */
function hasStampedTemplate({ kind, restartsInPlace }: Workload): boolean {
  return kind !== "Job" && kind !== "CronJob" && kind !== "Owner" && !restartsInPlace;
}
