import type { KubeObject, ObjectSummary } from "../../../kube/objects";
import { controllerUidOf, POD } from "../../common/replace/pod";
import { ROLLOUT } from "../annotations";
import { digest, flatten, type Leaves } from "../leaves";
import type { PodGroup } from "./desired";
import { type OwnedRevision, type OwnerKind, type PodOwner, readCommon } from "./owner";

export const REVISION_LABEL = "controller-revision-hash";

interface WorkloadFields {
  spec?: {
    replicas?: number;
    template?: unknown;
    paused?: boolean;
    minReadySeconds?: number;
    updateStrategy?: { type?: string };
  };
  status?: {
    observedGeneration?: number;
    updateRevision?: string;
    desiredNumberScheduled?: number;
    updatedReplicas?: number;
    updatedNumberScheduled?: number;
  };
}

const common = {
  fingerprint: "",
  comparedBy: "template",
  minSize: 2,
  ignore: [],
  read: readWorkload,
} as const;
const apps = (kind: string) => ({ apiVersion: "apps/v1", kind });

/** Each selector names a label that the kind's controller puts on all its pods, and no other does. */
export const APPS_OWNER_KINDS: readonly OwnerKind[] = [
  {
    ...common,
    type: apps("StatefulSet"),
    pods: { type: POD, labelSelector: "statefulset.kubernetes.io/pod-name", perNamespace: false },
  },
  {
    ...common,
    type: apps("DaemonSet"),
    pods: { type: POD, labelSelector: "pod-template-generation", perNamespace: false },
    children: { type: apps("ControllerRevision"), labelSelector: REVISION_LABEL, perNamespace: false },
    onePerNode: true,
    complete: withLatestRevision,
  },
  {
    ...common,
    type: apps("Deployment"),
    pods: { type: POD, labelSelector: "pod-template-hash", perNamespace: true },
    children: { type: apps("ReplicaSet"), labelSelector: undefined, perNamespace: true, metadataOnly: true },
  },
];

/** The only leaf in which a workload's pods are compared. */
export function revisionLeaves(hash: string | undefined): Leaves {
  return flatten(hash, { steps: ["metadata", "labels", REVISION_LABEL], source: "spec.template" });
}

export function readRevision(object: KubeObject): OwnedRevision | undefined {
  const { uid, labels } = object.metadata;
  const controllerUid = controllerUidOf(object);
  const revision = typeof object.revision === "number" ? object.revision : 0;
  return controllerUid === undefined
    ? undefined
    : { uid, controllerUid, revision, hash: labels?.[REVISION_LABEL] };
}

function readWorkload(object: KubeObject, meta: ObjectSummary): PodOwner | undefined {
  const { spec = {}, status = {} } = object as WorkloadFields;
  const { annotations = {}, generation = 0 } = object.metadata;
  const isOnDelete = spec.updateStrategy?.type === "OnDelete";
  if (!isOnDelete && !Object.keys(annotations).some((key) => key.startsWith(ROLLOUT))) return undefined;

  const size = meta.kind === "DaemonSet" ? (status.desiredNumberScheduled ?? 0) : (spec.replicas ?? 1);
  const isBehind = (status.observedGeneration ?? 0) < generation;
  const isRolling = !isOnDelete && (status.updatedReplicas ?? status.updatedNumberScheduled ?? 0) < size;
  return {
    ...readCommon(object, meta),
    // `currentRevision` equals this after a revert, although pods of the revision between remain.
    groups: [groupOf(size, isOnDelete ? status.updateRevision : undefined)],
    templateDigest: digest(JSON.stringify(spec.template ?? {})),
    onRequestOnly: !isOnDelete,
    pausedBy: spec.paused ? "spec.paused" : undefined,
    controllerBusy: isBehind
      ? "its controller has not seen the last change"
      : isRolling
        ? "its own rollout is under way"
        : undefined,
    minReadyMs: (spec.minReadySeconds ?? 0) * 1000,
  };
}

function withLatestRevision(owner: PodOwner, revisions: readonly OwnedRevision[]): PodOwner {
  if (owner.onRequestOnly) return owner;
  const [latest] = revisions.toSorted((a, b) => b.revision - a.revision);
  if (!latest) return { ...owner, controllerBusy: "it has no ControllerRevision yet" };
  return { ...owner, groups: [groupOf(owner.groups[0]?.size, latest.hash)] };
}

function groupOf(size: number | undefined, hash: string | undefined): PodGroup {
  return { name: "", size, leaves: revisionLeaves(hash), exact: [] };
}
