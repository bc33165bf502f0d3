import type { ObjectSummary } from "../../../kube/objects";
import {
  type KubeObject,
  type ObjectRef,
  type OwnerReference,
  refOf,
  type StringMap,
} from "../../../kube/objects";
import type { Selector } from "../../../kube/selector";
import { type Origin, originOf } from "../../../protocol/origin";
import type { Ancestor } from "../../common/ownership";
import type { EvictableKind } from "../../common/replace/request";
import type { Condition } from "../../common/report";
import type { OwnerLint } from "../annotations";
import { type RolloutSettings, readRolloutSettings } from "../annotations";
import { lintOwner } from "../lint";
import type { OperatorRestart } from "../profile";
import type { PodGroup } from "./desired";
import type { UnmappedFields } from "./unmapped";

/** What rollout keeps of an object that has pods. */
export interface PodOwner {
  ref: ObjectRef;
  uid: string;
  origin: Origin | undefined;
  deleting: boolean;
  /** It has `undrift.dev/paused`. `settings.paused` is for `undrift.dev/rollout-paused`. */
  paused: boolean;
  settings: RolloutSettings;
  lints: OwnerLint[];
  groups: PodGroup[];
  /** The parts of its spec that its profile says nothing of. */
  unmapped?: UnmappedFields;
  /** When its spec was last written. Given only where nothing in a pod shows what it was made from. */
  specWrittenAt?: number;
  /** For a workload. Its `groups` follow its template only once its controller has written its status. */
  templateDigest?: string;
  /** Why its pods cannot be compared with its spec. */
  unsupported?: Condition;
  /** Its controller keeps its pods on its spec, so they are replaced only on request. */
  onRequestOnly?: boolean;
  /** The field by which its operator is paused. */
  pausedBy?: string;
  /** What its controller has yet to do. */
  controllerBusy?: string;
  readyMembers?: readonly unknown[];
  /** Pods outside its groups, without which a replacement has nothing to join. */
  needs?: readonly { name: string; selector: Selector }[];
  minReadyMs?: number;
  /** Taking any pod down means downtime. */
  needsDowntime?: boolean;
  /** Its operator is asked to restart pods, and none is evicted. */
  asksOperator?: boolean;
  /** For a workload that has an owner: what `inherit` needs. */
  generated?: { parent: OwnerReference; annotations: StringMap; lints: OwnerLint[] };
  /** The owner above it that its findings sit on. */
  subject?: Pick<Ancestor, "ref" | "uid" | "origin">;
  /** The owner above it that has a profile, and so is the one to replace the pods. */
  leftTo?: ObjectRef;
  /** Why the annotations of an owner above it are not known. */
  unreadOwner?: string;
}

/** A ControllerRevision or a ReplicaSet. */
export interface OwnedRevision {
  uid: string;
  controllerUid: string;
  revision: number;
  hash: string | undefined;
}

/** Objects that an owner controls, and how to watch them. */
export interface OwnedResource {
  type: { apiVersion: string; kind: string };
  labelSelector: string | undefined;
  /** The selector is too wide to be watched in namespaces that have no owner. */
  perNamespace: boolean;
  metadataOnly?: boolean;
}

/** How to read one kind of owner, and where to find its pods. */
export interface OwnerKind extends EvictableKind {
  /** Changes when the profile compares pods in another way. Their stored history is then discarded. */
  fingerprint: string;
  pods: OwnedResource;
  children?: OwnedResource;
  /** How pods are compared: by their fields, by the hash in a label, or by their age alone. */
  comparedBy: "fields" | "template" | "age";
  /** The pod label that names a pod's group. */
  groupLabel?: string;
  onePerNode?: boolean;
  settleMs?: number;
  minSize: number;
  strictMinSize?: boolean;
  leader?: Selector;
  ignore: readonly string[];
  /** Paths whose changes its operator rolls. */
  operatorRolls?: readonly string[];
  restart?: OperatorRestart;
  /** Undefined for an object that rollout ignores. */
  read(object: KubeObject, meta: ObjectSummary): PodOwner | undefined;
  /** Whether a change to an unmapped field may reach the pods of a group, or those in none. */
  mayReach?(path: string, group: string | undefined): boolean;
  /** Adds what can only be read from the owner's children. */
  complete?(owner: PodOwner, children: readonly OwnedRevision[]): PodOwner;
}

export function readCommon(object: KubeObject, meta: ObjectSummary): Omit<PodOwner, "groups"> {
  const settings = readRolloutSettings(object.metadata.annotations);
  const { apiVersion, kind, uid, deleting, paused } = meta;
  // The items of a list come without their kind.
  const lints = lintOwner({ ...object, apiVersion, kind }, settings);
  return {
    ref: refOf(meta),
    uid,
    origin: originOf(object.metadata),
    deleting,
    paused: paused,
    settings,
    lints,
  };
}

export function unsupported(summary: string, message: string): Condition {
  return { state: "inactive", reason: "Unsupported", summary, message };
}
