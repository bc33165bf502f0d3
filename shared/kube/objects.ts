import * as v from "valibot";
import type { Path } from "../util/values";

/** Names one object. `namespace` is absent for a cluster-scoped one. */
export const ObjectRef = v.object({
  apiVersion: v.string(),
  kind: v.string(),
  namespace: v.optional(v.string()),
  name: v.string(),
});
export type ObjectRef = v.InferOutput<typeof ObjectRef>;

/** One version of an object, with the little of its metadata that every planner may need. */
export interface ObjectSummary extends ObjectRef {
  uid: string;
  resourceVersion: string;
  /** The field manager that wrote last. */
  writer: string | undefined;
  /** It has a `deletionTimestamp`. */
  deleting: boolean;
  /** It has `undrift.dev/paused: "true"`. */
  paused: boolean;
}

export type StringMap = Readonly<Record<string, string>>;

/** Where an object's own annotations are, as opposed to those of its pod template. */
export const OWN_ANNOTATIONS: Path = ["metadata", "annotations"];

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  subresource?: string;
  time?: string;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/**
 * An object as the API server sends it. The server enforces the shape of `metadata` and of built-in
 * kinds. The rest of a custom resource is whatever its author wrote, and must be validated.
 */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

export function groupOf(apiVersion: string): string {
  const slash = apiVersion.indexOf("/");
  return slash < 0 ? "" : apiVersion.slice(0, slash);
}

/** `Cluster.postgresql.cnpg.io`, or only the kind in the core group. */
export function groupKind({ apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">): string {
  return spellResource(kind, groupOf(apiVersion));
}

/** As kubectl spells it: `secrets`, `deployments.apps`, `pods/eviction`. */
export function spellResource(plural: string, group?: string, subresource?: string): string {
  return `${plural}${group ? `.${group}` : ""}${subresource ? `/${subresource}` : ""}`;
}

/** A map key for an object. It leaves out the version, because every version serves the same object. */
export function refKey(ref: ObjectRef): string {
  return `${groupOf(ref.apiVersion)}/${ref.kind}/${ref.namespace ?? ""}/${ref.name}`;
}

/** Copies only the reference's fields from an object that may have more. */
export function refOf({ apiVersion, kind, namespace, name }: ObjectRef): ObjectRef {
  return namespace === undefined ? { apiVersion, kind, name } : { apiVersion, kind, namespace, name };
}

/** `shop/web`, or just the name of a cluster-scoped object. */
export function qualifiedName(object: { namespace?: string; name: string }): string {
  return object.namespace ? `${object.namespace}/${object.name}` : object.name;
}

/** `Deployment shop/web` */
export function describeRef(ref: ObjectRef): string {
  return `${ref.kind} ${qualifiedName(ref)}`;
}

/** Whether two references name one object. The API version does not count, but its group does. */
export function isSameObject(one: ObjectRef | undefined, other: ObjectRef): boolean {
  return (
    one?.name === other.name &&
    one.namespace === other.namespace &&
    one.kind === other.kind &&
    (one.apiVersion === other.apiVersion || groupOf(one.apiVersion) === groupOf(other.apiVersion))
  );
}
