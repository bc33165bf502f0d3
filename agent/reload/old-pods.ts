import { POD } from "../../shared/features/common/replace/pod";
import type { WorkloadProgress } from "../../shared/features/reload/model/progress";
import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { Workload } from "../../shared/features/reload/model/workload";
import { hasStatus } from "../../shared/kube/errors";
import type { ObjectMeta } from "../../shared/kube/objects";
import { count } from "../../shared/util/text";
import type { Engine } from "../engine/engine";

// A workload's status does not count pods that are terminating, so the agent lists the pods before it calls a reload complete.

const MIN_POLL_MS = 500;
const MAX_POLL_MS = 15_000;

/** Whether the workload's status alone would now end a reload. */
export function isCompleteByStatus(
  { progress, podSelector, marker }: Workload,
  record: WorkloadRecord | undefined,
): boolean {
  if (!record || progress.state !== "complete" || podSelector === undefined) return false;
  const { last, count } = record;
  return (last?.phase === "rolling" && last.token === undefined) || (marker?.count ?? 0) > count;
}

/** The progress to report while old pods still run. Undefined if none is left, or if the agent may not list them. */
export async function findOldPods(
  { client, discovery }: Engine,
  workload: Workload,
): Promise<WorkloadProgress | undefined> {
  const { meta, podSelector: labelSelector } = workload;
  const query = { labelSelector, fieldSelector: "status.phase!=Succeeded,status.phase!=Failed" };
  let old = 0;
  try {
    const call = {
      resource: await discovery.resolve(POD),
      namespace: meta.namespace,
      metadataOnly: true,
      cause: meta,
      query,
    };
    await client.list(call, ({ metadata }) => {
      if (mayStillRun(metadata, workload, Date.now())) old++;
    });
  } catch (error) {
    return hasStatus(error, 400, 403)
      ? undefined
      : { state: "rolling", detail: "its pods could not be listed", hasDeadline: false };
  }
  return old > 0
    ? { state: "rolling", detail: `${count(old, "old pod")} still terminating`, hasDeadline: true }
    : undefined;
}

/** A pod's containers are killed at its `deletionTimestamp`, though a finalizer may keep the object. */
export function mayStillRun(
  { deletionTimestamp, ownerReferences = [] }: ObjectMeta,
  { meta }: Workload,
  now: number,
): boolean {
  if (deletionTimestamp !== undefined) return Date.parse(deletionTimestamp) > now;
  // The garbage collector has yet to find the pods of the Job that was deleted.
  return ownerReferences.some(
    ({ kind, name, uid }) => kind === meta.kind && name === meta.name && uid !== meta.uid,
  );
}

/** Reload does not watch pods, so it polls for the old ones: less often, the longer the reload has taken. */
export function oldPodsPollMs({ last }: WorkloadRecord, now: number): number {
  return Math.min(Math.max((now - (last?.at ?? now)) / 10, MIN_POLL_MS), MAX_POLL_MS);
}
