import { parentOf } from "../../shared/features/common/ownership";
import { POD } from "../../shared/features/common/replace/pod";
import { type ListedPod, type PodListing, readPod } from "../../shared/features/reload/model/pods";
import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { Workload } from "../../shared/features/reload/model/workload";
import { hasStatus } from "../../shared/kube/errors";
import { groupKind, type OwnerReference } from "../../shared/kube/objects";
import { messageOf } from "../../shared/util/text";
import type { Engine } from "../engine/engine";
import { OwnerChains } from "../replace/owner-chains";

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

/** `selectorDecides` is for an owner whose pods name it in a label, and in no owner reference. */
export async function listPods(
  engine: Engine,
  workload: Workload,
  selectorDecides = false,
): Promise<PodListing> {
  const { client, discovery } = engine;
  const { meta, podSelector } = workload;
  const query = {
    labelSelector: podSelector,
    fieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
  };
  const at = Date.now();
  const pods: ListedPod[] = [];
  const others: [parent: OwnerReference | undefined, pod: ListedPod | undefined][] = [];
  try {
    const call = { resource: await discovery.resolve(POD), namespace: meta.namespace, cause: meta, query };
    await client.list(call, (object) => {
      const pod = readPod(object, workload, Date.now(), selectorDecides);
      if (pod) pods.push(pod);
      else if (workload.kind === "Owner")
        others.push([parentOf(object.metadata), readPod(object, workload, Date.now(), true)]);
    });
    if (pods.length > 0) return { at, pods };
    // An operator may make its pods through sets of its own.
    for (const [parent, pod] of others) {
      const { ancestors, unreadable } = OwnerChains.of(engine).follow(
        meta.namespace,
        parent,
        groupKind(meta),
      );
      if (unreadable?.reason === "Loading") return { problem: unreadable.message, isLasting: false };
      if (pod && ancestors.some((ancestor) => ancestor.parent?.uid === meta.uid)) pods.push(pod);
    }
    return { at, pods };
  } catch (error) {
    return { problem: messageOf(error), isLasting: hasStatus(error, 400, 403) };
  }
}

/** Old pods are polled for less often, the longer the reload has taken. */
export function oldPodsPollMs({ last }: WorkloadRecord, now: number): number {
  return Math.min(Math.max((now - (last?.at ?? now)) / 10, MIN_POLL_MS), MAX_POLL_MS);
}
