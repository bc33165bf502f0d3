import { groupOf, type ObjectRef } from "../../kube/objects";
import type { Finding } from "../../protocol/findings";
import type { AgentStatus } from "../../protocol/status";
import { matchesGlob } from "../../util/glob";
import { entryOf } from "../../util/maps";
import { MultiMap } from "../../util/multimap";
import { type Making, makersOf } from "../render/makers";

const indexes = new WeakMap<AgentStatus, FindingIndex>();

/** The index of a status, brought up to date. That costs a look at each finding, so ask once for many questions. */
export function indexOf(status: AgentStatus): FindingIndex {
  const index = indexes.get(status) ?? new FindingIndex(status);
  indexes.set(status, index);
  index.catchUp();
  return index;
}

/** Finds findings by the names in them. A name in a question may hold `*`. */
export class FindingIndex {
  readonly status: AgentStatus;
  readonly #indexed = new Set<Finding>();
  /** By the name and then the namespace of each object that they mention. */
  readonly #mentions = new Map<string, Map<string | undefined, Finding[]>>();
  readonly #byMaker = new MultiMap<Finding>();
  readonly #makerNames = new Set<string>();
  readonly #fitting = new Map<string, string[]>();

  constructor(status: AgentStatus) {
    this.status = status;
  }

  /** A finding that changes is replaced, so its identity tells whether it is new. */
  catchUp(): void {
    const { findings } = this.status;
    for (const finding of findings.values()) if (!this.#indexed.has(finding)) this.#add(finding);
    if (this.#indexed.size === findings.size) return;
    const gone = new Set([...this.#indexed].filter((finding) => findings.get(finding.id) !== finding));
    this.#remove(gone);
  }

  /** The findings that name the object as their subject, as their parent or as related. */
  mentioning(object: ObjectRef): Finding[] {
    const findings = this.#mentions.get(object.name)?.get(object.namespace) ?? [];
    const isIt = (other: ObjectRef | undefined): boolean => isSame(other, object);
    return findings.filter(
      (finding) => isIt(finding.object) || isIt(finding.parent) || finding.related.some(isIt),
    );
  }

  /** The same as the status gives, without building a key. */
  findingsOn(object: ObjectRef): Finding[] {
    const findings = this.#mentions.get(object.name)?.get(object.namespace) ?? [];
    return findings.filter((finding) => isSame(finding.object, object));
  }

  /** Each known object that may be the one written. */
  namesakes(written: ObjectRef): ObjectRef[] {
    const found: ObjectRef[] = [];
    for (const name of this.#fit("object", written.name, this.#mentions)) {
      const homes = this.#mentions.get(name);
      for (const namespace of written.namespace ? [written.namespace, undefined] : (homes?.keys() ?? [])) {
        const findings = homes?.get(namespace) ?? [];
        const wanted = { apiVersion: written.apiVersion, kind: written.kind, namespace, name };
        for (const finding of findings) {
          const object = mentionsOf(finding).find((other) => isSame(other, wanted));
          if (!object) continue;
          found.push(object);
          break;
        }
      }
    }
    return found;
  }

  /** What the makers of this name have made. */
  madeBy(pattern: string): Making[] {
    return this.#fit("maker", pattern, this.#makerNames).flatMap((name) =>
      [...this.#byMaker.get(name)].flatMap((finding) =>
        makersOf(finding.object, finding.origin)
          .filter(({ maker }) => maker.name === name)
          .map((evidence) => ({ ...evidence, finding })),
      ),
    );
  }

  #fit(sort: string, pattern: string, names: { keys(): Iterable<string> }): string[] {
    if (!pattern.includes("*")) return [pattern];
    const [start = "", end = ""] = [pattern.split("*").at(0), pattern.split("*").at(-1)];
    return entryOf(this.#fitting, `${sort} ${pattern}`, () =>
      [...names.keys()].filter(
        (name) => name.startsWith(start) && name.endsWith(end) && matchesGlob(pattern, name),
      ),
    );
  }

  #add(finding: Finding): void {
    this.#indexed.add(finding);
    if (this.#fitting.size > 0) this.#fitting.clear();
    for (const { name, namespace } of mentionsOf(finding)) {
      let homes = this.#mentions.get(name);
      if (!homes) {
        homes = new Map();
        this.#mentions.set(name, homes);
      }
      const findings = homes.get(namespace);
      if (!findings) homes.set(namespace, [finding]);
      else if (findings.at(-1) !== finding) findings.push(finding);
    }
    for (const { maker } of makersOf(finding.object, finding.origin)) {
      this.#byMaker.add(maker.name, finding);
      this.#makerNames.add(maker.name);
    }
  }

  /** All at once, since the thousands of mirrors of one source share a list. */
  #remove(gone: ReadonlySet<Finding>): void {
    const swept = new Set<Finding[]>();
    for (const finding of gone) {
      this.#indexed.delete(finding);
      for (const { name, namespace } of mentionsOf(finding)) {
        const homes = this.#mentions.get(name);
        const findings = homes?.get(namespace);
        if (!homes || !findings || swept.has(findings)) continue;
        const kept = findings.filter((other) => !gone.has(other));
        swept.add(kept);
        if (kept.length > 0) homes.set(namespace, kept);
        else if (homes.delete(namespace) && homes.size === 0) this.#mentions.delete(name);
      }
      for (const { maker } of makersOf(finding.object, finding.origin)) {
        this.#byMaker.delete(maker.name, finding);
        if (this.#byMaker.get(maker.name).size === 0) this.#makerNames.delete(maker.name);
      }
    }
  }
}

function mentionsOf({ object, parent, related }: Finding): ObjectRef[] {
  return parent ? [object, parent, ...related] : [object, ...related];
}

export function isSame(one: ObjectRef | undefined, other: ObjectRef): boolean {
  return (
    one?.name === other.name &&
    one.namespace === other.namespace &&
    one.kind === other.kind &&
    (one.apiVersion === other.apiVersion || groupOf(one.apiVersion) === groupOf(other.apiVersion))
  );
}
