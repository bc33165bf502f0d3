import { POD } from "../../shared/features/common/replace/pod";
import { type ListedPod, type PodListing, readPod } from "../../shared/features/reload/model/pods";
import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { Workload } from "../../shared/features/reload/model/workload";
import { hasStatus } from "../../shared/kube/errors";
import { messageOf } from "../../shared/util/text";
import type { Engine } from "../engine/engine";

// Reload does not watch pods. It lists those of one workload when a reload ends, and when nothing else shows what they run.

const MIN_POLL_MS = 500;
const MAX_POLL_MS = 15_000;

/** Whether the workload's status alone would now end a reload. That status does not count pods that are terminating. */
export function isCompleteByStatus(
  { progress, podSelector, marker }: Workload,
  record: WorkloadRecord | undefined,
): boolean {
  if (!record || progress.state !== "complete" || podSelector === undefined) return false;
  const { last, count } = record;
  return (last?.phase === "rolling" && last.token === undefined) || (marker?.count ?? 0) > count;
}

export async function listPods({ client, discovery }: Engine, workload: Workload): Promise<PodListing> {
  const { meta, podSelector } = workload;
  const query = {
    labelSelector: podSelector,
    fieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
  };
  const at = Date.now();
  const pods: ListedPod[] = [];
  try {
    const call = { resource: await discovery.resolve(POD), namespace: meta.namespace, cause: meta, query };
    await client.list(call, (object) => {
      const pod = readPod(object, workload, Date.now());
      if (pod) pods.push(pod);
    });
    return { at, pods };
  } catch (error) {
    return { problem: messageOf(error), isLasting: hasStatus(error, 400, 403) };
  }
}

/** Old pods are polled for less often, the longer the reload has taken. */
export function oldPodsPollMs({ last }: WorkloadRecord, now: number): number {
  return Math.min(Math.max((now - (last?.at ?? now)) / 10, MIN_POLL_MS), MAX_POLL_MS);
}
