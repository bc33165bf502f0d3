import { extendPath } from "../kube/field-path";
import type { ObjectRef } from "../kube/objects";
import type { MirrorDifference } from "./finding-fields";

// A finding's details are lines for people. Clients of release 0.1.0 parse these forms, so they must not change.

export function ruleDetail(rule: string): string {
  return `Rule: ${rule}`;
}

export function mirrorFieldDetail(part: string, key: string): string {
  return `${mirrorFieldPath({ part, key })}: differs from the source`;
}

/** `data.password`, or `metadata.labels[example.com/tier]` */
export function mirrorFieldPath({ part, key }: MirrorDifference): string {
  return extendPath(part === "labels" || part === "annotations" ? `metadata.${part}` : part, key);
}

export function withOnlyKeys(line: string, keys: readonly string[]): string {
  return `${line}; only these keys count: ${keys.join(", ")}`;
}

/** The rule for a source that is named and has never existed. Its line says "(not found)" before the usual rule. */
export const MISSING_SOURCE_RULE =
  "it does not exist, and its first creation restarts nothing; a later change does";

export function withoutRestart({ kind, name }: Pick<ObjectRef, "kind" | "name">, because: string): string {
  return `${kind} ${name}: a change restarts nothing, because ${because}`;
}
