import * as v from "valibot";
import type { Condition, Report } from "../../shared/features/common/report";
import { describeRef, type KubeObject, type ObjectRef, refKey } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import type { ObserveReason } from "../../shared/protocol/reasons/observe";
import { listOf } from "../../shared/util/text";
import type { Engine } from "../engine/engine";
import type { Cache } from "../engine/watch/cache";

/** `startedAt` is in the API server's RFC 3339 format, so times can be compared as text. */
interface StartedPod {
  workload: ObjectRef;
  startedAt: string;
}

const PodStatus = v.object({
  containerStatuses: v.optional(
    v.array(
      v.object({
        state: v.optional(v.object({ running: v.optional(v.object({ startedAt: v.optional(v.string()) })) })),
      }),
    ),
    [],
  ),
});
const WriteOfData = v.object({
  time: v.string(),
  fieldsV1: v.union([v.object({ "f:data": v.object({}) }), v.object({ "f:binaryData": v.object({}) })]),
});

const NO_BASELINES: Condition & { reason: ObserveReason } = {
  state: "inactive",
  reason: "NoBaselines",
  summary: "no record of earlier changes",
  message:
    "This dry run has read no ledger, so it judges pods by their stamps, and by when their config was last written.",
};

/**
 * Finds the workloads whose pods are older than their config, for a dry run that has no ledger.
 *
 * An installed agent takes what it first sees as current, and tracks changes from then on. Such a dry run has
 * no baselines, so it compares the start of each pod with the last write to its sources.
 */
export function findMissedChanges(engine: Engine): void {
  const { watches, findings, settings } = engine;
  const pods = watches.cache({ type: { apiVersion: "v1", kind: "Pod" }, project: startedPod });
  const byWorkload = pods.index(({ workload }) => [refKey(workload)]);
  const writes = new Map<string, Cache<string>>();
  for (const kind of ["Secret", "ConfigMap"]) {
    const type = { apiVersion: "v1", kind };
    if (watches.has({ type, namespace: settings.scope?.[0] }))
      writes.set(kind, watches.cache({ type, project: dataWrittenAt }));
  }

  let hasLedger = true;
  findings.transforms.push((report) => {
    if (report.reason === "FreshBaseline") {
      hasLedger = false;
      return { ...report, ...NO_BASELINES };
    }
    const { object, assumed = [] } = report;
    if (hasLedger || assumed.length === 0) return report;
    const starts = Array.from(byWorkload.get(refKey(object)), ({ startedAt }) => startedAt);
    const sources = assumed.map((source) => ({ source, writtenAt: writes.get(source.kind)?.get(source) }));
    const unreadable = pods.whyUnreadable(object.namespace);
    return {
      ...report,
      ...(unreadable ?? comparePodAges(starts, sources)),
      watchers: pods.watcherIds(object.namespace),
    };
  });

  const refresh = (among: readonly Finding[]): void => {
    for (const finding of among)
      if (finding.feature === "reload") void findings.publisherOf(finding)?.refresh?.();
  };
  pods.syncChanged.listen(() => refresh(findings.all()));
  pods.changed.listen(({ before, after }) => {
    const pod = after ?? before;
    if (pod && before?.startedAt !== after?.startedAt) refresh(findings.mentioning(pod.workload));
  });
}

/** The fields that replace those of a workload's report. Empty if it has no running pod. */
export function comparePodAges(
  starts: readonly string[],
  sources: readonly { source: ObjectRef; writtenAt: string | undefined }[],
): Partial<Report> {
  const [oldest] = starts.toSorted();
  if (!oldest) return {};
  const names = (some: typeof sources): string =>
    listOf(some.map(({ source }) => describeRef({ ...source, namespace: undefined })));
  const newer = sources.filter(({ writtenAt = "" }) => writtenAt > oldest);
  if (newer.length > 0) {
    return {
      state: "drifted",
      reason: "PodsPredateConfig",
      changedSources: newer.map(({ source }) => source),
      summary: `pods are older than ${names(newer)}`,
      message: `A pod has run since ${oldest}, before the last write to ${names(newer)}, so a change may have been missed; restart it, unless that write left the data as it was.`,
    };
  }
  const undated = sources.filter(({ writtenAt }) => !writtenAt);
  if (undated.length === 0) return { message: `Its pods started after the last write to ${names(sources)}.` };
  return {
    state: "inactive",
    reason: "NoBaselines",
    summary: "cannot tell whether its pods are current",
    message: `The cluster does not say when ${names(undated)} last changed, and this dry run has no record of it.`,
  };
}

/** When a field manager of the data last wrote. That write may have changed only metadata. */
export function dataWrittenAt({ metadata, data, binaryData }: KubeObject): string | undefined {
  if (!data && !binaryData) return undefined;
  return (metadata.managedFields ?? [])
    .flatMap((entry) => (v.is(WriteOfData, entry) ? entry.time : []))
    .sort()
    .at(-1);
}

function startedPod({ metadata, status }: KubeObject): StartedPod | undefined {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  // A container reads its config when it starts, which may be long after its pod did.
  const [startedAt] = v
    .parse(PodStatus, status ?? {})
    .containerStatuses.flatMap(({ state }) => state?.running?.startedAt ?? [])
    .sort();
  if (!owner || !startedAt || metadata.deletionTimestamp) return undefined;

  const { namespace, labels = {} } = metadata;
  const { apiVersion, kind, name } = owner;
  if (kind !== "ReplicaSet") return { startedAt, workload: { apiVersion, kind, namespace, name } };
  // A ReplicaSet is named OWNER-HASH.
  const type = labels["rollouts-pod-template-hash"]
    ? { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout" }
    : { apiVersion, kind: "Deployment" };
  return { startedAt, workload: { ...type, namespace, name: name.replace(/-[^-]+$/, "") } };
}
