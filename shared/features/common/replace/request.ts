import type { KubeObject, ObjectRef } from "../../../kube/objects";
import type { Condition } from "../report";

/** Asks that the pods which an owner has now are all replaced. */
export interface ReplacementRequest {
  /** The same token never replaces pods twice, even across restarts. */
  token: string;
  /** What is outdated in them, such as `Secret tls`. */
  cause: string;
  /** The objects that `cause` names. */
  sources: ObjectRef[];
  /** The field manager that changed them, if that is known and was one. */
  writer?: string;
}

/** How far the replacement of an owner's pods has come. */
export interface ReplacementStatus {
  /** The last request that was accepted. */
  token: string | undefined;
  /** No pod that the request was for is left, and the last replacement is available. */
  done: boolean;
  condition: Condition;
}

/** A kind of owner whose pods rollout can evict. */
export interface EvictableKind {
  type: { apiVersion: string; kind: string };
  /** The pod label that names the owner, in place of owner references. */
  ownerLabel?: string;
  /** For a kind with no pod template: selects the pods that rollout may replace, among those of the object. */
  podSelectorOf?(object: KubeObject): string | undefined;
  /** For a kind with no pod template: what the object says of its pods' spec. */
  podSpecOf?(object: KubeObject): unknown;
}
