import type { WorkloadProgress } from "../model/progress";
import type { ReloadRecord } from "../model/record";
import type { ReloadSettings } from "../model/settings";
import type { Workload } from "../model/workload";

// Bad config often lets a pod turn Ready and then crashes it, so a reload is followed for a while after its rollout.

export interface AvailabilityContext {
  workload: Workload;
  progress: WorkloadProgress;
  settings: Pick<ReloadSettings, "stallAfterMs">;
  now: number;
}

/** Time for a pod that was evicted or deleted to be replaced, while others still serve. */
const PARTIAL_OUTAGE_GRACE_MS = 15_000;

/** Notes when the pods of the last reload became available, when they ceased to be, and when they recovered. */
export function followAvailability(
  last: ReloadRecord,
  { workload, progress, settings, now }: AvailabilityContext,
): ReloadRecord {
  const { replicas, templateHash } = workload;
  if (!replicas || last.phase === "undone") return last;
  const { wanted, available, maxUnavailable, belowMinimumSince = 0 } = replicas;

  let { rolledOut, shape } = last;
  // During evictions the workload's status is complete between any two of them.
  const hasRolledOut = last.token === undefined ? replicas.rolledOut : progress.state === "complete";
  if (!rolledOut && last.phase === "rolling" && hasRolledOut) {
    rolledOut = { at: now, pods: wanted };
    shape = templateHash;
  }
  const isRecent = (at: number): boolean => !rolledOut || at - rolledOut.at <= settings.stallAfterMs;
  if (rolledOut && wanted < rolledOut.pods && isRecent(now)) rolledOut = { ...rolledOut, pods: wanted };

  // Pods that a scale-up has only just asked for are not missing, and neither are those that the rollout takes.
  const isShort = rolledOut
    ? available < Math.min(wanted, rolledOut.pods)
    : last.phase === "rolling" &&
      last.token === undefined &&
      available < Math.min(wanted, last.availableBefore ?? 0) - maxUnavailable;
  if (!isShort) {
    // Pods in a crash loop recover again and again, so each recovery starts the period anew.
    if (rolledOut && last.unavailableAt !== undefined) rolledOut = { ...rolledOut, at: now };
    return { ...last, shape, rolledOut, unavailableAt: undefined };
  }
  const followsReload =
    templateHash === shape && isRecent(belowMinimumSince > last.at ? belowMinimumSince : now);
  return {
    ...last,
    shape,
    rolledOut,
    unavailableAt: last.unavailableAt ?? (followsReload ? now : undefined),
  };
}

/** How long until an outage after the last reload counts as its failure: 0 if it does, undefined if there is none. */
export function failsInMs(
  last: ReloadRecord | undefined,
  { replicas }: Workload,
  now: number,
): number | undefined {
  if (last?.unavailableAt === undefined || last.phase === "undone" || !replicas) return undefined;
  return replicas.available === 0 && last.rolledOut
    ? 0
    : Math.max(0, last.unavailableAt + PARTIAL_OUTAGE_GRACE_MS - now);
}
