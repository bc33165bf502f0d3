import { wantsMirrorIn } from "../../shared/features/reflect/annotations";
import { type MirrorState, planMirror, type UpstreamState } from "../../shared/features/reflect/plan-mirror";
import {
  type Mirror,
  type MirrorSource,
  project,
  type ReflectedObject,
} from "../../shared/features/reflect/projection";
import { type ObjectRef, qualifiedName, refOf } from "../../shared/kube/objects";
import type { Cache, Index } from "../engine/watch/cache";
import type { Watches } from "../engine/watch/watches";
import type { TargetNamespaces } from "./target-namespaces";

const ANY_NAME = "";
const MAX_CHAIN_LENGTH = 20;

/** The cache of one kind's sources and mirrors, with the indexes that relate them. It makes no request. */
export class MirrorCache {
  readonly cache: Cache<ReflectedObject>;
  readonly namespaces: TargetNamespaces;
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
  }

  ref({ namespace, name }: { namespace?: string; name: string }): ObjectRef {
    return { ...this.#type, namespace, name };
  }

  automaticSources(name = ANY_NAME): MirrorSource[] {
    return [...this.#automaticByName.get(name)].flatMap(({ source }) => source ?? []);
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
  targetsOf({ meta, rules }: MirrorSource): ObjectRef[] {
    if (!rules.auto || rules.problems.length > 0) return [];
    return this.namespaces
      .names()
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

  #upstreamOf(mirror: Mirror): UpstreamState {
    const why = this.cache.whyUnreadable(mirror.source.namespace);
    if (why) return { is: "unseen", why };
    if (this.namespaces.isExcluded(mirror.source.namespace)) return { is: "excluded" };
    const chain = this.#chainFrom(mirror);
    if (chain.lastIndexOf(mirror) > 0) return { is: "cycle", members: chain.map(({ meta }) => refOf(meta)) };
    if (chain.length > MAX_CHAIN_LENGTH)
      return { is: "behind", why: `is one of more than ${MAX_CHAIN_LENGTH} mirrors in a row` };
    if (this.cache.failedOn(mirror.source)) return { is: "behind", why: "could not be read" };

    const { source, mirror: sourceAsMirror } = this.cache.get(mirror.source) ?? {};
    if (source && sourceAsMirror) {
      const { action, report } = planMirror(this.stateOf(sourceAsMirror.meta));
      if (action || report?.state !== "in-sync")
        return { is: "behind", why: "is a mirror that is not in sync" };
    }
    if (source) return { is: "source", source };
    return { is: this.#watches.metaOf(this.ref(mirror.source)) ? "no-source" : "absent" };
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
