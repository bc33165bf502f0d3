import { groupOf, type ObjectRef, qualifiedName, refKey } from "../../kube/objects";
import { matchesGlob } from "../../util/glob";
import { isPattern } from "../render/variables";

export type ObjectMatch =
  /** A guess is the only object that fits a manifest whose namespace, or part of whose name, is not known. */
  | { type: "exact" | "guess"; object: ObjectRef }
  | { type: "ambiguous"; candidates: ObjectRef[] }
  | { type: "none" };

/** Finds the live object that a manifest describes. */
export class Matcher {
  readonly #objects: readonly ObjectRef[];

  /** Each match scans all of `objects`, so pass only the likely ones. Duplicates are allowed. */
  constructor(objects: Iterable<ObjectRef>) {
    this.#objects = [...objects];
  }

  /** Kustomize, Flux and `kubectl -n` supply a namespace later, so a missing one never means `default`. */
  match(written: ObjectRef): ObjectMatch {
    const candidates = this.#objects.filter((object) => mayDescribe(written, object));
    // The API server ignores a namespace on a cluster-scoped object.
    const exact = isPattern(written)
      ? undefined
      : (candidates.find(({ namespace }) => namespace === written.namespace) ??
        candidates.find(({ namespace }) => !namespace));
    return exact ? { type: "exact", object: exact } : matchAmong(candidates);
  }

  /** For a manifest that overlays apply in several ways, of which this cluster may have any. */
  matchAny(placed: readonly ObjectRef[]): ObjectMatch {
    const matches = placed.map((ref) => this.match(ref));
    if (matches.length < 2) return matches[0] ?? { type: "none" };
    const found = matches.flatMap((match) =>
      "object" in match ? match.object : "candidates" in match ? match.candidates : [],
    );
    return matchAmong(found);
  }
}

function matchAmong(objects: readonly ObjectRef[]): ObjectMatch {
  const distinct = new Map(objects.map((object) => [qualifiedName(object), object]));
  const [only, second] = distinct.values();
  if (!only) return { type: "none" };
  if (!second) return { type: "guess", object: only };
  return {
    type: "ambiguous",
    candidates: [...distinct.keys()].sort().flatMap((name) => distinct.get(name) ?? []),
  };
}

/** Whether a live object may be the one that a manifest names. A missing namespace on either side matches any. */
export function mayDescribe(written: ObjectRef, object: ObjectRef): boolean {
  return (
    written.kind === object.kind &&
    (written.apiVersion === object.apiVersion ||
      groupOf(written.apiVersion) === groupOf(object.apiVersion)) &&
    (!written.namespace || !object.namespace || written.namespace === object.namespace) &&
    (written.name === object.name || (isPattern(written) && matchesGlob(written.name, object.name)))
  );
}

/** A key that is equal for all objects of one group, kind and name, whatever their namespace. */
export function keyWithoutNamespace(ref: ObjectRef): string {
  return refKey({ ...ref, namespace: undefined });
}
