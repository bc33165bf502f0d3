import { type ObjectRef, refKey } from "../kube/objects";
import { entryOf } from "../util/maps";
import { MultiMap } from "../util/multimap";
import type { Finding } from "./findings";

/** Gives the keys under which an index lists a finding. The function itself identifies the index. */
export type IndexFunction = (finding: Finding) => readonly string[];

const BY_OBJECT: IndexFunction = ({ object }) => [refKey(object)];
const BY_REFERENCE: IndexFunction = (finding) => referencesOf(finding).map(refKey);

/**
 * The current findings, by id and by the objects that they name. As with client-go's Indexer, a caller can add
 * indexes of its own. An index is built when it is first used, and kept current from then on.
 */
export class FindingIndex {
  readonly #byId = new Map<string, Finding>();
  readonly #indexes = new Map<IndexFunction, MultiMap<Finding>>();

  get size(): number {
    return this.#byId.size;
  }

  get(id: string): Finding | undefined {
    return this.#byId.get(id);
  }

  values(): MapIterator<Finding> {
    return this.#byId.values();
  }

  /** Replaces the finding that has the same id. A finding must not be changed once it is here. */
  set(finding: Finding): void {
    this.delete(finding.id);
    this.#byId.set(finding.id, finding);
    for (const [keysOf, index] of this.#indexes) for (const key of keysOf(finding)) index.add(key, finding);
  }

  delete(id: string): void {
    const finding = this.#byId.get(id);
    if (!finding) return;
    this.#byId.delete(id);
    for (const [keysOf, index] of this.#indexes)
      for (const key of keysOf(finding)) index.delete(key, finding);
  }

  /** The findings that are about the object. */
  findingsOn(object: ObjectRef): Finding[] {
    return [...this.index(BY_OBJECT).get(refKey(object))];
  }

  /** The findings that are about the object, and those on other objects that refer to it. */
  mentioning(object: ObjectRef): Finding[] {
    return [...new Set([...this.findingsOn(object), ...this.index(BY_REFERENCE).get(refKey(object))])];
  }

  index(keysOf: IndexFunction): Pick<MultiMap<Finding>, "get" | "keys"> {
    return entryOf(this.#indexes, keysOf, () => {
      const index = new MultiMap<Finding>();
      for (const finding of this.values()) for (const key of keysOf(finding)) index.add(key, finding);
      return index;
    });
  }
}

/** The objects that a finding names besides its own. `related` is cut short sooner than `changedSources`. */
export function referencesOf({ parent, related, changedSources = [] }: Finding): ObjectRef[] {
  return [...(parent ? [parent] : []), ...related, ...changedSources];
}
