import * as v from "valibot";
import { POD } from "../../shared/features/common/replace/pod";
import type { WorkloadProgress } from "../../shared/features/reload/model/progress";
import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { ReloadTargetKind, Workload } from "../../shared/features/reload/model/workload";
import { hasStatus } from "../../shared/kube/errors";
import type { KubeObject, ObjectMeta } from "../../shared/kube/objects";
import { count } from "../../shared/util/text";
import type { Engine } from "../engine/engine";

// A workload's status does not count pods that are terminating, so the end of a reload needs a look at them.

const OPERATORS = { In: "in", NotIn: "notin", Exists: "", DoesNotExist: "!" };
const Selecting = v.object({
  manualSelector: v.optional(v.boolean()),
  selector: v.object({
    matchLabels: v.optional(v.record(v.string(), v.string()), {}),
    matchExpressions: v.optional(
      v.array(
        v.object({
          key: v.string(),
          operator: v.picklist(["In", "NotIn", "Exists", "DoesNotExist"]),
          values: v.optional(v.array(v.string()), []),
        }),
      ),
      [],
    ),
  }),
});

const MIN_POLL_MS = 500;
const MAX_POLL_MS = 15_000;

/** Selects the workload's pods, and for a Job those of the one before it too. */
export function podSelectorOf(kind: ReloadTargetKind, { metadata, spec }: KubeObject): string | undefined {
  const { success, output } = v.safeParse(Selecting, spec);
  if (!success) return undefined;
  if (kind === "Job" && !output.manualSelector) return `job-name=${metadata.name}`;
  const { matchLabels, matchExpressions } = output.selector;
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values }) =>
      values.length > 0 ? `${key} ${OPERATORS[operator]} (${values})` : OPERATORS[operator] + key,
    ),
  ];
  return terms.join() || undefined;
}

/** Whether the workload's status alone would now end a reload. */
export function seemsReloaded(
  { progress, podSelector, marker }: Workload,
  record: WorkloadRecord | undefined,
): boolean {
  if (!record || progress.state !== "complete" || podSelector === undefined) return false;
  const { last, count } = record;
  return (last?.phase === "rolling" && last.token === undefined) || (marker?.count ?? 0) > count;
}

/** Undefined if no old pod is left, or if the agent has no way to tell. */
export async function followOldPods(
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
      if (mayRunOn(metadata, workload, Date.now())) old++;
    });
  } catch (error) {
    return hasStatus(error, 400, 403)
      ? undefined
      : { state: "rolling", detail: "its pods could not be listed", deadline: false };
  }
  return old > 0
    ? { state: "rolling", detail: `${count(old, "old pod")} still terminating`, deadline: true }
    : undefined;
}

/** A pod's containers are killed at its `deletionTimestamp`, though a finalizer may keep the object. */
export function mayRunOn(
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

/** No watch tells when old pods have gone. The longer a reload has taken, the less often they are looked for. */
export function oldPodsPollMs({ last }: WorkloadRecord, now: number): number {
  return Math.min(Math.max((now - (last?.at ?? now)) / 10, MIN_POLL_MS), MAX_POLL_MS);
}
