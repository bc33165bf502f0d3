import { allowsMirrorIn } from "../../shared/features/reflect/annotations";
import { MATCHING_STEPS, overLimit, stepsOf } from "../../shared/features/reflect/matching-limit";
import { type MirrorLister, mirrorStateOf, targetsOf } from "../../shared/features/reflect/mirror-state";
import type { MirrorState } from "../../shared/features/reflect/plan-mirror";
import { type MirrorSource, project, type ReflectedObject } from "../../shared/features/reflect/projection";
import { type ObjectRef, qualifiedName } from "../../shared/kube/objects";
import { Emitter } from "../../shared/util/emitter";
import { NamespaceQuota } from "../../shared/util/quota";
import type { Cache, CacheChange, Index } from "../engine/watch/cache";
import type { Watches } from "../engine/watch/watches";
import type { TargetNamespaces } from "./target-namespaces";

const ANY_NAME = "";

/** The cache of one kind's sources and mirrors, with the indexes that relate them. It makes no request. */
export class MirrorCache {
  readonly cache: Cache<ReflectedObject>;
  /** Like the cache's own event, with the objects as `get` returns them. */
  readonly changed = new Emitter<[Omit<CacheChange<ReflectedObject>, "meta"> & { meta: ObjectRef }]>();
  readonly namespaces: TargetNamespaces;
  readonly #quota = new NamespaceQuota(MATCHING_STEPS);
  readonly #type: { apiVersion: string; kind: string };
  readonly #lister: MirrorLister;
  readonly #automaticByName: Index<ReflectedObject>;
  readonly #mirrorsBySource: Index<ReflectedObject>;
  readonly #mirrorsByNamespace: Index<ReflectedObject>;

  constructor(watches: Watches, kind: string, namespaces: TargetNamespaces) {
    this.#type = { apiVersion: "v1", kind };
    this.namespaces = namespaces;
    this.cache = watches.cache({ type: this.#type, project });
    this.#automaticByName = this.cache.index(({ meta, source }) =>
      source?.rules.auto && !namespaces.isExcluded(meta.namespace) ? [ANY_NAME, meta.name] : [],
    );
    this.#mirrorsBySource = this.cache.index(({ mirror }) => (mirror ? [qualifiedName(mirror.source)] : []));
    this.#mirrorsByNamespace = this.cache.index(({ meta, mirror }) => (mirror ? [meta.namespace ?? ""] : []));
    this.#lister = {
      get: (object) => this.get(object),
      exists: (object) => watches.metaOf(this.ref(object)) !== undefined,
      failedOn: (object) => this.cache.failedOn(object),
      whyUnreadable: (namespace) => this.cache.whyUnreadable(namespace),
      automaticSources: (name) => this.automaticSources(name),
      namespace: (name) => namespaces.get(name),
    };
    this.cache.changed.listen((change) => this.#objectChanged(change));
  }

  /** The cached object. A source that is over its namespace's limit on patterns has that among its problems. */
  get(object: { namespace?: string; name: string }): ReflectedObject | undefined {
    const cached = this.cache.get(object);
    return this.#quota.isRefused(object.namespace ?? "", object.name) ? overLimit(cached) : cached;
  }

  /** False if the source does not allow the namespace, and true if it does or that is not known. */
  mayReach(source: { namespace?: string; name: string }, namespace = ""): boolean {
    const rules = this.get(source)?.source?.rules;
    return (
      rules !== undefined &&
      (rules.problems.length > 0 || allowsMirrorIn(rules, this.namespaces.get(namespace)) !== "no")
    );
  }

  ref({ namespace, name }: { namespace?: string; name: string }): ObjectRef {
    return { ...this.#type, namespace, name };
  }

  automaticSources(name = ANY_NAME): MirrorSource[] {
    return [...this.#automaticByName.get(name)].flatMap(({ meta, source }) =>
      this.#quota.isRefused(meta.namespace ?? "", meta.name) ? [] : (source ?? []),
    );
  }

  mirrorsOf(source: ObjectRef): ObjectRef[] {
    return Array.from(this.#mirrorsBySource.get(qualifiedName(source)), ({ meta }) => meta);
  }

  mirrorCount(source: ObjectRef): number {
    return this.#mirrorsBySource.get(qualifiedName(source)).size;
  }

  mirrorsIn(namespace: string): ObjectRef[] {
    return Array.from(this.#mirrorsByNamespace.get(namespace), ({ meta }) => meta);
  }

  targetsOf(source: MirrorSource, among?: readonly string[]): ObjectRef[] {
    if (!source.rules.auto) return [];
    return targetsOf(
      source,
      (among ?? this.namespaces.names()).map((name) => this.namespaces.get(name)),
    );
  }

  stateOf(target: ObjectRef): MirrorState {
    return mirrorStateOf(target, this.#lister);
  }

  #objectChanged({ meta, before, after, origin }: CacheChange<ReflectedObject>): void {
    if (after?.source) after.source.lastChange = lastChangeAfter(before?.source, after.source, origin);
    const namespace = meta.namespace ?? "";
    const was = this.#quota.isRefused(namespace, meta.name) ? overLimit(before) : before;
    const added = stepsOf(after) - stepsOf(before);
    this.#quota.charge(namespace, meta.name, added);
    const others = added === 0 ? [] : this.#quota.settle(namespace).filter((name) => name !== meta.name);
    this.changed.emit({ meta, before: was, after: this.get(meta), origin });

    for (const other of others.map((name) => this.ref({ namespace, name }))) {
      const cached = this.cache.get(other);
      const before = this.#quota.isRefused(namespace, other.name) ? cached : overLimit(cached);
      this.changed.emit({ meta: other, before, after: this.get(other), origin });
    }
  }
}

function lastChangeAfter(
  before: MirrorSource | undefined,
  after: MirrorSource,
  origin: CacheChange<ReflectedObject>["origin"],
): MirrorSource["lastChange"] {
  if (before?.revision === after.revision && before.rulesKey === after.rulesKey) return before.lastChange;
  const isNext = origin === "event" || origin === "own-write";
  return isNext ? { ...after.lastChange, writer: after.meta.writer, seenAt: Date.now() } : after.lastChange;
}
