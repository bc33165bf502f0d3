import { ALLOWED_NAMESPACES, allowsMirrorIn, wantsMirrorIn } from "../../shared/features/reflect/annotations";
import { stepsOfRule } from "../../shared/features/reflect/namespace-rule";
import {
  type MirrorState,
  planMirror,
  type Untrusted,
  type UpstreamState,
} from "../../shared/features/reflect/plan-mirror";
import {
  type Mirror,
  type MirrorSource,
  project,
  type ReflectedObject,
} from "../../shared/features/reflect/projection";
import { type ObjectRef, qualifiedName, refOf } from "../../shared/kube/objects";
import { Emitter } from "../../shared/util/emitter";
import { NamespaceQuota } from "../../shared/util/quota";
import type { Cache, CacheChange, Index } from "../engine/watch/cache";
import type { Watches } from "../engine/watch/watches";
import type { TargetNamespaces } from "./target-namespaces";

const ANY_NAME = "";
const MAX_CHAIN_LENGTH = 20;
/** What it may cost to match one namespace against the sources of another. The parser limits each source. */
const MATCHING_STEPS = { object: Number.POSITIVE_INFINITY, namespace: 1_000_000 };
const OVER_MATCHING_LIMIT = {
  key: ALLOWED_NAMESPACES,
  message:
    "the patterns and selectors of the sources in this namespace cost too much together, and this source's are among the costliest; use plain names or fewer repeats",
};

/** The cache of one kind's sources and mirrors, with the indexes that relate them. It makes no request. */
export class MirrorCache {
  readonly cache: Cache<ReflectedObject>;
  /** Like the cache's own event, with the objects as `get` returns them. */
  readonly changed = new Emitter<[Omit<CacheChange<ReflectedObject>, "meta"> & { meta: ObjectRef }]>();
  readonly namespaces: TargetNamespaces;
  readonly #quota = new NamespaceQuota(MATCHING_STEPS);
  readonly #type: { apiVersion: string; kind: string };
  readonly #watches: Watches;
  readonly #automaticByName: Index<ReflectedObject>;
  readonly #mirrorsBySource: Index<ReflectedObject>;
  readonly #mirrorsByNamespace: Index<ReflectedObject>;

  constructor(watches: Watches, kind: string, namespaces: TargetNamespaces) {
    this.#type = { apiVersion: "v1", kind };
    this.#watches = watches;
    this.namespaces = namespaces;
    this.cache = watches.cache({ type: this.#type, project });
    this.#automaticByName = this.cache.index(({ meta, source }) =>
      source?.rules.auto && !namespaces.isExcluded(meta.namespace) ? [ANY_NAME, meta.name] : [],
    );
    this.#mirrorsBySource = this.cache.index(({ mirror }) => (mirror ? [qualifiedName(mirror.source)] : []));
    this.#mirrorsByNamespace = this.cache.index(({ meta, mirror }) => (mirror ? [meta.namespace ?? ""] : []));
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

  /** The mirrors that an automatic source wants, or may want once the namespace's labels are known. */
  targetsOf({ meta, rules, problems }: MirrorSource, among?: readonly string[]): ObjectRef[] {
    if (!rules.auto || problems.length > 0) return [];
    return (among ?? this.namespaces.names())
      .map((name) => this.namespaces.get(name))
      .filter((namespace) => namespace.name !== meta.namespace && wantsMirrorIn(rules, namespace) !== "no")
      .map((namespace) => this.ref({ namespace: namespace.name, name: meta.name }));
  }

  stateOf(target: ObjectRef): MirrorState {
    const mirror = this.cache.get(target)?.mirror;
    return {
      target,
      namespace: this.namespaces.get(target.namespace ?? ""),
      existing: mirror
        ? { is: "mirror", mirror, upstream: this.#upstreamOf(mirror) }
        : { is: this.#watches.metaOf(target) ? "foreign" : "none" },
      automaticSources: this.automaticSources(target.name),
    };
  }

  #objectChanged({ meta, before, after, origin }: CacheChange<ReflectedObject>): void {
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

  #upstreamOf(mirror: Mirror): UpstreamState {
    const why = this.cache.whyUnreadable(mirror.source.namespace);
    if (why) return { is: "unseen", why };
    if (this.namespaces.isExcluded(mirror.source.namespace)) return { is: "excluded" };
    if (this.cache.failedOn(mirror.source)) return { is: "behind", why: "could not be read" };

    const source = this.get(mirror.source)?.source;
    if (source) return { is: "source", source, untrusted: this.#whyUntrusted(mirror) };
    return { is: this.#watches.metaOf(this.ref(mirror.source)) ? "no-source" : "absent" };
  }

  #whyUntrusted(mirror: Mirror): Untrusted | undefined {
    const chain = this.#chainFrom(mirror);
    if (chain.lastIndexOf(mirror) > 0) return { is: "cycle", members: chain.map(({ meta }) => refOf(meta)) };
    if (chain.length > MAX_CHAIN_LENGTH)
      return { is: "behind", why: `is one of more than ${MAX_CHAIN_LENGTH} mirrors in a row` };
    const [, sourceAsMirror] = chain;
    if (!sourceAsMirror) return undefined;
    const { action, report } = planMirror(this.stateOf(sourceAsMirror.meta));
    return action || report?.state !== "in-sync"
      ? { is: "behind", why: "is a mirror that is not in sync" }
      : undefined;
  }

  /** The mirror, its source if that is a mirror too, and so on, until the chain ends, closes or is too long. */
  #chainFrom(start: Mirror): Mirror[] {
    const chain = [start];
    for (
      let next = this.cache.get(start.source)?.mirror;
      next && chain.length <= MAX_CHAIN_LENGTH;
      next = this.cache.get(next.source)?.mirror
    ) {
      chain.push(next);
      if (next === start) break;
    }
    return chain;
  }
}

function stepsOf(object: ReflectedObject | undefined): number {
  const rules = object?.source?.rules;
  return stepsOfRule(rules?.allowed) + stepsOfRule(rules?.auto);
}

function overLimit(object: ReflectedObject | undefined): ReflectedObject | undefined {
  if (!object?.source) return object;
  const problems = [OVER_MATCHING_LIMIT];
  const rules = { ...object.source.rules, problems };
  return { ...object, source: { ...object.source, rules, problems, rulesKey: "over the limit" } };
}
