import { type ObjectRef, qualifiedName } from "../../../../kube/objects";
import type { WorkBudget } from "../../../../util/interpreter/budget";
import { type Json, textOf } from "../../../../util/interpreter/json";
import type { HeldText } from "../../interfaces/object-watch";
import { readPath } from "../../language/read-path";
import type { ResourceSpec } from "./spec";

/** What a listener keeps of one version of an object. */
export interface Snapshot {
  meta: ObjectRef & { uid: string; resourceVersion: string };
  /** Whether it came from the list with which the watch started. */
  isInitial: boolean;
  /** False if the field filters are too costly to run while the watch is being read, and have yet to run. */
  isFiltered: boolean;
  /** Why the field filters rule this version out. */
  dropReason: string | undefined;
  /** The length of the whole object's JSON, if an event may need that. */
  size: number;
  text: HeldText | undefined;
}

/** An object that is deleted and created again gets another key. */
export function keyOf({ meta }: Snapshot): string {
  return `${qualifiedName(meta)} ${meta.uid}`;
}

/** Takes the place of an object that is no longer known in full. */
export function identityOf({ meta: { apiVersion, kind, namespace, name, uid } }: Snapshot): string {
  return JSON.stringify({ apiVersion, kind, metadata: { name, namespace, uid } });
}

/** Returns why the field filters rule the object out. Throws an `EvaluationError` if they cannot be run. */
export function applyFieldFilters(
  { fields }: ResourceSpec,
  object: Json,
  budget: WorkBudget,
): string | undefined {
  const failed = fields.find(({ path, pattern, negated }) => {
    const value = readPath(path, object, budget);
    return value === undefined || pattern(textOf(value), budget) === negated;
  });
  return failed && `field filter on ${failed.path.text} did not match`;
}
