import * as v from "valibot";
import type { KubeObject } from "../../../kube/objects";
import type { ReloadReason } from "../../../protocol/reasons/reload";
import { withoutHashes } from "../../../util/hashes";
import { isRecord } from "../../../util/values";
import type { Condition } from "../../common/report";
import type { ReloadTargetKind } from "./settings";

/** How far a workload has come with its present template, by its own status. */
export type WorkloadProgress =
  | { state: "complete" }
  /** `hasDeadline` is true if something else than reload will report a stall, such as the workload's controller. */
  | { state: "rolling"; detail: string; hasDeadline: boolean }
  | { state: "stalled"; summary: string; cause: string }
  /** Old pods keep running until a person acts. */
  | { state: "waiting"; reason: Condition["reason"]; summary: string; cause: string };

export const COMPLETE: WorkloadProgress = { state: "complete" };
/** A restart has just been made, and no status shows it yet. */
export const JUST_STARTED: WorkloadProgress = { state: "rolling", detail: "", hasDeadline: true };

const amount = (absent: number) => v.fallback(v.number(), absent);
const optionalAmount = v.fallback(v.optional(v.number()), undefined);
const text = v.fallback(v.string(), "");
const redactedText = v.pipe(text, v.transform(withoutHashes));
const part = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.pipe(
    v.optional(v.unknown(), {}),
    v.transform((value): unknown => (isRecord(value) ? value : {})),
    v.object(entries),
  );

/** The fields of every kind. An Argo Rollout may hold anything, so one of the wrong shape counts as absent. */
const ProgressFields = v.object({
  spec: part({
    replicas: amount(1),
    paused: v.fallback(v.boolean(), false),
    restartAt: text,
    updateStrategy: part({ type: text, rollingUpdate: part({ partition: amount(0) }) }),
  }),
  status: part({
    observedGeneration: v.fallback(v.union([v.number(), v.string()]), 0),
    replicas: amount(0),
    updatedReplicas: amount(0),
    readyReplicas: amount(0),
    availableReplicas: optionalAmount,
    terminatingReplicas: amount(0),
    desiredNumberScheduled: amount(0),
    updatedNumberScheduled: amount(0),
    numberAvailable: amount(0),
    phase: text,
    message: redactedText,
    restartedAt: text,
    conditions: v.fallback(
      v.array(v.object({ type: text, status: text, reason: text, message: redactedText })),
      [],
    ),
  }),
});
type ProgressFields = v.InferOutput<typeof ProgressFields>;

export function progressOf(kind: ReloadTargetKind, object: KubeObject): WorkloadProgress {
  if (kind === "Job" || kind === "CronJob" || kind === "Owner") return COMPLETE;
  const workload = v.parse(ProgressFields, object);
  if (!(Number(workload.status.observedGeneration) >= (object.metadata.generation ?? 0))) {
    return { state: "rolling", detail: "its controller has not begun", hasDeadline: false };
  }
  return { Deployment: ofDeployment, StatefulSet: ofStatefulSet, DaemonSet: ofDaemonSet, Rollout: ofRollout }[
    kind
  ](workload);
}

interface PodCounts {
  wanted: number;
  updated: number;
  available: number;
  /** Includes the old pods. */
  all: number;
}

function byCount({ wanted, updated, available, all }: PodCounts, hasDeadline: boolean): WorkloadProgress {
  if (updated >= wanted && available >= wanted && all <= updated) return COMPLETE;
  return {
    state: "rolling",
    detail: `${updated} of ${wanted} pods updated, ${available} available`,
    hasDeadline,
  };
}

function replicasOf({ spec, status }: ProgressFields): PodCounts {
  return {
    wanted: spec.replicas,
    updated: status.updatedReplicas,
    available: status.availableReplicas ?? 0,
    all: status.replicas + status.terminatingReplicas,
  };
}

function ofDeployment(workload: ProgressFields): WorkloadProgress {
  const progress = byCount(replicasOf(workload), true);
  if (progress.state === "complete") return progress;
  if (workload.spec.paused) return waiting("WorkloadPaused", "its rollout is paused", "spec.paused is true");

  const { conditions } = workload.status;
  const failure =
    conditions.find(({ type, status }) => type === "ReplicaFailure" && status === "True") ??
    conditions.find(({ type, reason }) => type === "Progressing" && reason === "ProgressDeadlineExceeded");
  return failure
    ? { state: "stalled", summary: failure.reason, cause: `${failure.reason}: ${failure.message}` }
    : progress;
}

function ofStatefulSet(workload: ProgressFields): WorkloadProgress {
  const { spec, status } = workload;
  // Clusters before 1.22 do not count available pods.
  const pods = { ...replicasOf(workload), available: status.availableReplicas ?? status.readyReplicas };
  const { partition } = spec.updateStrategy.rollingUpdate;
  if (partition > 0 && pods.updated < pods.wanted && pods.updated >= pods.wanted - partition) {
    return waiting("Partitioned", "held by its partition", `its update strategy has partition ${partition}`);
  }
  return byStrategy(workload, pods);
}

function ofDaemonSet(workload: ProgressFields): WorkloadProgress {
  const {
    desiredNumberScheduled: wanted,
    updatedNumberScheduled: updated,
    numberAvailable,
  } = workload.status;
  return byStrategy(workload, { wanted, updated, available: numberAvailable, all: updated });
}

function byStrategy({ spec }: ProgressFields, pods: PodCounts): WorkloadProgress {
  if (spec.updateStrategy.type !== "OnDelete" || pods.updated >= pods.wanted) return byCount(pods, false);
  return waiting("OnDelete", "old pods must be deleted", "its update strategy is OnDelete");
}

function ofRollout(workload: ProgressFields): WorkloadProgress {
  const { spec, status } = workload;
  if (status.phase === "Degraded") {
    // Argo Rollouts writes its message as `Reason: detail`.
    const cause = status.message || "it is Degraded";
    return { state: "stalled", summary: cause.replace(/:.*/s, ""), cause };
  }
  if (status.phase === "Paused") {
    return waiting("WorkloadPaused", "its rollout is paused", `it waits to be promoted (${status.message})`);
  }
  if (Date.parse(spec.restartAt) > (Date.parse(status.restartedAt) || 0)) {
    return { state: "rolling", detail: "its pods are being restarted", hasDeadline: false };
  }
  if (status.phase === "Healthy") return COMPLETE;
  return { state: "rolling", detail: status.message || "it is not yet Healthy", hasDeadline: true };
}

function waiting(reason: ReloadReason, summary: string, cause: string): WorkloadProgress {
  return { state: "waiting", reason, summary, cause };
}
