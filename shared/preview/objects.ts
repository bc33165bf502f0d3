import { isPaused } from "../features/common/annotations";
import {
  type KubeObject,
  type ObjectMeta,
  type ObjectRef,
  type ObjectSummary,
  refKey,
  refOf,
  type StringMap,
} from "../kube/objects";

export type ObjectType = Pick<ObjectRef, "apiVersion" | "kind">;

/** An object with its type, which the items of a list come without. */
export type TypedObject = KubeObject & ObjectType;

export const NAMESPACE: ObjectType = { apiVersion: "v1", kind: "Namespace" };

export function refTo({ apiVersion, kind, metadata: { namespace, name } }: TypedObject): ObjectRef {
  return refOf({ apiVersion, kind, namespace, name });
}

export function summaryOf(object: TypedObject): ObjectSummary {
  const { uid, resourceVersion, deletionTimestamp, annotations } = object.metadata;
  const deleting = deletionTimestamp !== undefined;
  return {
    ...refTo(object),
    uid,
    resourceVersion,
    writer: undefined,
    deleting,
    paused: isPaused(annotations),
  };
}

export function isConfig({ apiVersion, kind }: ObjectType): boolean {
  return apiVersion === "v1" && (kind === "Secret" || kind === "ConfigMap");
}

export function isNamespace({ apiVersion, kind }: ObjectType): boolean {
  return apiVersion === NAMESPACE.apiVersion && kind === NAMESPACE.kind;
}

/** The API server gives every Namespace a label with its name. */
export function labelsOfNamespace({ name, labels }: ObjectMeta): StringMap {
  return { ...labels, "kubernetes.io/metadata.name": name };
}

/** The part of a cluster that a change can reach, at one moment. Its objects are replaced, and never changed. */
export class ObjectSet {
  readonly #objects = new Map<string, TypedObject>();

  constructor(objects: Iterable<TypedObject> = []) {
    for (const object of objects) this.add(object);
  }

  [Symbol.iterator](): Iterator<TypedObject> {
    return this.#objects.values();
  }

  get(ref: ObjectRef): TypedObject | undefined {
    return this.#objects.get(refKey(ref));
  }

  add(object: TypedObject): void {
    this.#objects.set(refKey(refTo(object)), object);
  }

  delete(ref: ObjectRef): void {
    this.#objects.delete(refKey(ref));
  }

  ofType({ apiVersion, kind }: ObjectType): TypedObject[] {
    return [...this].filter((object) => object.kind === kind && object.apiVersion === apiVersion);
  }
}
