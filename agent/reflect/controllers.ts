import type { ReflectedObject } from "../../shared/features/reflect/projection";
import { reportOnSource } from "../../shared/features/reflect/source-report";
import { type ObjectRef, qualifiedName, refKey } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { MultiMap } from "../../shared/util/multimap";
import type { Controller, ReconcileResult } from "../engine/controller";
import type { Engine } from "../engine/engine";
import type { Change } from "../engine/watch/cache";
import type { Meta } from "../engine/watch/meta";
import { MirrorCache } from "./mirror-cache";
import { MirrorReconciler } from "./mirror-reconciler";
import type { TargetNamespaces } from "./target-namespaces";

const FEATURE = "reflect";

/** A summary reads every mirror's finding, so one of many mirrors is not redone for each of them. */
const MIRRORS_PER_MS_OF_DELAY = 20;

/**
 * Mirrors one kind. Each possible mirror is a key of its own, so one that fails holds up no other, and a
 * change costs work only for the keys that it touches. A second controller sums them up for each source.
 */
export class MirrorControllers {
  readonly #engine: Engine;
  readonly #kind: string;
  readonly #catalog: MirrorCache;
  readonly #keeper: MirrorReconciler;
  readonly #mirrors: Controller;
  readonly #sources: Controller;
  /** For each target, the sources that have changed since it was last looked at. */
  readonly #waitingSources = new MultiMap<string>();
  /** For each source, how many targets are so. Until none is, it is not in sync. */
  readonly #awaited = new Map<string, { source: ObjectRef; targets: number }>();

  constructor(engine: Engine, kind: "Secret" | "ConfigMap", destinations: TargetNamespaces, graceMs: number) {
    this.#engine = engine;
    this.#kind = kind;
    this.#catalog = new MirrorCache(engine.watches, kind, destinations);
    this.#keeper = new MirrorReconciler(engine, this.#catalog, graceMs);

    const { cache } = this.#catalog;
    // An agent that was told its namespaces does not depend on being allowed to watch them.
    const common = {
      feature: FEATURE,
      dependsOn: engine.settings.scope ? [cache] : [cache, destinations.cache],
    };
    this.#mirrors = engine.controller({
      ...common,
      name: `${kind}-mirror`,
      reconcile: (at) => this.#keep(at),
    });
    this.#sources = engine.controller({
      ...common,
      name: `${kind}-source`,
      reconcile: (at) => this.#sumUp(at),
    });
  }

  start(): void {
    const engine = this.#engine;
    const { cache, namespaces: destinations } = this.#catalog;
    cache.changed.listen((change) => this.#annotatedChanged(change));
    engine.watches.objectChanged.listen((before, after) => this.#anyChanged(before, after));
    destinations.changed.listen((namespace) => this.#namespaceChanged(namespace));
    destinations.becameCurrent.listen(() => this.#mirrors.enqueueAll());
    destinations.cache.sightChanged.listen(() => {
      for (const namespace of engine.settings.scope ?? []) this.#namespaceChanged(namespace);
    });
  }

  async #keep(target: ObjectRef): Promise<ReconcileResult> {
    const waiting = [...this.#waitingSources.get(refKey(target))];
    for (const key of waiting) this.#waitingSources.delete(refKey(target), key);
    const before = this.#engine.findings.publishedBy(this.#mirrors.publisherId(target));
    try {
      const outcome = await this.#keeper.reconcile(target);
      for (const { parent } of outcome.findings) if (parent) this.#sumUpSoon(parent);
      // Whether its own mirrors may copy from it depends on how it stands.
      if (before[0]?.reason !== outcome.findings[0]?.reason) {
        for (const mirror of this.#catalog.mirrorsOf(target)) this.#mirrors.enqueue(mirror);
      }
      return outcome;
    } finally {
      for (const { parent } of before) if (parent) this.#sumUpSoon(parent);
      for (const key of waiting) this.#stopAwaiting(key);
    }
  }

  #sumUp(object: ObjectRef): ReconcileResult {
    const { cache, namespaces: destinations } = this.#catalog;
    const annotated = cache.get(object);
    if (!annotated) return { findings: [] };
    const blind =
      annotated.source?.rules.auto && !this.#engine.settings.scope && destinations.cache.blindSpot();
    if (blind) return { findings: [{ object, ...blind }] };
    return {
      findings: reportOnSource({
        annotated,
        excluded: destinations.isExcluded(object.namespace),
        mirrors: this.#findingsUnder(object),
        unreconciled: this.#awaited.get(refKey(object))?.targets ?? 0,
      }),
    };
  }

  #annotatedChanged({ meta, before, after }: Change<ReflectedObject>): void {
    this.#sources.enqueue(meta);
    if (before?.mirror || after?.mirror) this.#mirrors.enqueue(meta);
    if (claimOf(before) !== claimOf(after)) this.#enqueueChain(meta);

    const [was, is] = [before?.source, after?.source];
    if (was?.revision === is?.revision && was?.rulesKey === is?.rulesKey) return;
    const known = [
      ...this.#catalog.mirrorsOf(meta),
      ...this.#findingsUnder(meta).map(({ object }) => object),
    ];
    const added = is && was?.rulesKey !== is.rulesKey ? this.#catalog.targetsOf(is) : [];
    for (const target of [...known, ...added]) this.#await(meta, target);
  }

  /** An object with no annotation still takes a name, and can be what a declared mirror names. */
  #anyChanged(before: Meta | undefined, after: Meta | undefined): void {
    const meta = before ?? after;
    if (meta?.kind !== this.#kind || meta.apiVersion !== "v1" || (before && after)) return;
    if (this.#catalog.automaticSources(meta.name).length > 0) this.#mirrors.enqueue(meta);
    for (const mirror of this.#catalog.mirrorsOf(meta)) this.#mirrors.enqueue(mirror);
  }

  #namespaceChanged(namespace: string): void {
    for (const mirror of this.#catalog.mirrorsIn(namespace)) this.#mirrors.enqueue(mirror);
    for (const { meta } of this.#catalog.automaticSources()) this.#await(meta, { ...meta, namespace });
  }

  /** A changed link can close or break a cycle for every mirror that follows from it. */
  #enqueueChain(start: ObjectRef): void {
    const chain = new Set([start]);
    for (const link of chain) {
      this.#mirrors.enqueue(link);
      for (const mirror of this.#catalog.mirrorsOf(link)) chain.add(mirror);
    }
  }

  #await(source: ObjectRef, target: ObjectRef): void {
    this.#mirrors.enqueue(target);
    const key = refKey(source);
    if (this.#waitingSources.get(refKey(target)).has(key)) return;
    this.#waitingSources.add(refKey(target), key);
    this.#awaited.set(key, { source, targets: (this.#awaited.get(key)?.targets ?? 0) + 1 });
  }

  #stopAwaiting(key: string): void {
    const awaited = this.#awaited.get(key);
    if (!awaited || --awaited.targets > 0) return;
    this.#awaited.delete(key);
    this.#sources.enqueue(awaited.source);
  }

  #sumUpSoon(source: ObjectRef): void {
    this.#sources.enqueue(source, Math.floor(this.#catalog.mirrorCount(source) / MIRRORS_PER_MS_OF_DELAY));
  }

  #findingsUnder(source: ObjectRef): Finding[] {
    return this.#engine.findings
      .mentioning(source)
      .filter(({ feature, parent }) => feature === FEATURE && parent && refKey(parent) === refKey(source));
  }
}

function claimOf(annotated: ReflectedObject | undefined): string | undefined {
  return annotated?.mirror && qualifiedName(annotated.mirror.source);
}
