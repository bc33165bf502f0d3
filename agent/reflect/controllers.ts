import type { ReflectedObject } from "../../shared/features/reflect/projection";
import { reportOnSource } from "../../shared/features/reflect/source-report";
import { type ObjectRef, qualifiedName, refKey } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { MultiMap } from "../../shared/util/multimap";
import type { Controller, ReconcileResult } from "../engine/controller";
import type { Engine } from "../engine/engine";
import type { CacheChange } from "../engine/watch/cache";
import type { Meta } from "../engine/watch/meta";
import { MirrorCache } from "./mirror-cache";
import { MirrorReconciler } from "./mirror-reconciler";
import type { TargetNamespaces } from "./target-namespaces";

const FEATURE = "reflect";

/**
 * A source's finding reads the finding of every mirror. With many mirrors it is delayed, so that one run
 * covers many changes.
 */
const MIRRORS_PER_MS_OF_DELAY = 20;

/**
 * The two controllers for one kind. The first has a key for each possible mirror, so a failure holds up no
 * other mirror and a change touches only its own keys. The second summarizes the mirrors of each source.
 */
export class MirrorControllers {
  readonly #engine: Engine;
  readonly #kind: string;
  readonly #objects: MirrorCache;
  readonly #reconciler: MirrorReconciler;
  readonly #mirrors: Controller;
  readonly #sources: Controller;
  /** For each target, the sources that have changed since it was last reconciled. */
  readonly #changedSources = new MultiMap<string>();
  /** For each source, how many such targets there are. A source is not in sync until that is zero. */
  readonly #unreconciled = new Map<string, { source: ObjectRef; targets: number }>();

  constructor(
    engine: Engine,
    kind: "Secret" | "ConfigMap",
    namespaces: TargetNamespaces,
    gracePeriodMs: number,
  ) {
    this.#engine = engine;
    this.#kind = kind;
    this.#objects = new MirrorCache(engine.watches, kind, namespaces);
    this.#reconciler = new MirrorReconciler(engine, this.#objects, gracePeriodMs);

    const { cache } = this.#objects;
    // With `--namespaces`, the agent must work without the right to watch Namespaces.
    const common = {
      feature: FEATURE,
      dependsOn: engine.settings.scope ? [cache] : [cache, namespaces.cache],
    };
    this.#mirrors = engine.controller({
      ...common,
      name: `${kind}-mirror`,
      reconcile: (at) => this.#reconcileMirror(at),
    });
    this.#sources = engine.controller({
      ...common,
      name: `${kind}-source`,
      reconcile: (at) => this.#reconcileSource(at),
    });
  }

  start(): void {
    const engine = this.#engine;
    const { cache, namespaces } = this.#objects;
    cache.changed.listen((change) => this.#annotatedChanged(change));
    engine.watches.objectChanged.listen((before, after) => this.#createdOrDeleted(before, after));
    namespaces.changed.listen((namespace) => this.#namespaceChanged(namespace));
    namespaces.becameCurrent.listen(() => this.#mirrors.enqueueAll());
    namespaces.cache.syncChanged.listen(() => {
      for (const namespace of engine.settings.scope ?? []) this.#namespaceChanged(namespace);
    });
  }

  async #reconcileMirror(target: ObjectRef): Promise<ReconcileResult> {
    const changed = [...this.#changedSources.get(refKey(target))];
    for (const key of changed) this.#changedSources.delete(refKey(target), key);
    const before = this.#engine.findings.publishedBy(this.#mirrors.publisherId(target));
    try {
      const result = await this.#reconciler.reconcile(target);
      for (const { parent } of result.findings) if (parent) this.#enqueueSource(parent);
      // This mirror may be a source too, and its own mirrors copy from it only while it is in sync.
      if (before[0]?.reason !== result.findings[0]?.reason) {
        for (const mirror of this.#objects.mirrorsOf(target)) this.#mirrors.enqueue(mirror);
      }
      return result;
    } finally {
      for (const { parent } of before) if (parent) this.#enqueueSource(parent);
      for (const key of changed) this.#targetReconciled(key);
    }
  }

  #reconcileSource(object: ObjectRef): ReconcileResult {
    const { cache, namespaces } = this.#objects;
    const annotated = cache.get(object);
    if (!annotated) return { findings: [] };
    const unreadable =
      annotated.source?.rules.auto && !this.#engine.settings.scope && namespaces.cache.whyUnreadable();
    if (unreadable) return { findings: [{ object, ...unreadable }] };
    return {
      findings: reportOnSource({
        annotated,
        excluded: namespaces.isExcluded(object.namespace),
        mirrors: this.#mirrorFindings(object),
        unreconciled: this.#unreconciled.get(refKey(object))?.targets ?? 0,
      }),
    };
  }

  #annotatedChanged({ meta, before, after }: CacheChange<ReflectedObject>): void {
    this.#sources.enqueue(meta);
    if (before?.mirror || after?.mirror) this.#mirrors.enqueue(meta);
    if (sourceNameOf(before) !== sourceNameOf(after)) this.#enqueueChain(meta);

    const [was, is] = [before?.source, after?.source];
    if (was?.revision === is?.revision && was?.rulesKey === is?.rulesKey) return;
    const known = [
      ...this.#objects.mirrorsOf(meta),
      ...this.#mirrorFindings(meta).map(({ object }) => object),
    ];
    const added = is && was?.rulesKey !== is.rulesKey ? this.#objects.targetsOf(is) : [];
    for (const target of [...known, ...added]) this.#enqueueTarget(meta, target);
  }

  /** An object without annotations matters too: it can occupy a mirror's name, or be named as a source. */
  #createdOrDeleted(before: Meta | undefined, after: Meta | undefined): void {
    const meta = before ?? after;
    if (meta?.kind !== this.#kind || meta.apiVersion !== "v1" || (before && after)) return;
    if (this.#objects.automaticSources(meta.name).length > 0) this.#mirrors.enqueue(meta);
    for (const mirror of this.#objects.mirrorsOf(meta)) this.#mirrors.enqueue(mirror);
  }

  #namespaceChanged(namespace: string): void {
    for (const mirror of this.#objects.mirrorsIn(namespace)) this.#mirrors.enqueue(mirror);
    for (const { meta } of this.#objects.automaticSources())
      this.#enqueueTarget(meta, { ...meta, namespace });
  }

  /**
   * When a mirror names another source, that can close or break a cycle for every mirror further down the
   * chain.
   */
  #enqueueChain(start: ObjectRef): void {
    const chain = new Set([start]);
    for (const object of chain) {
      this.#mirrors.enqueue(object);
      for (const mirror of this.#objects.mirrorsOf(object)) chain.add(mirror);
    }
  }

  #enqueueTarget(source: ObjectRef, target: ObjectRef): void {
    this.#mirrors.enqueue(target);
    const key = refKey(source);
    if (this.#changedSources.get(refKey(target)).has(key)) return;
    this.#changedSources.add(refKey(target), key);
    this.#unreconciled.set(key, { source, targets: (this.#unreconciled.get(key)?.targets ?? 0) + 1 });
  }

  #targetReconciled(key: string): void {
    const entry = this.#unreconciled.get(key);
    if (!entry || --entry.targets > 0) return;
    this.#unreconciled.delete(key);
    this.#sources.enqueue(entry.source);
  }

  #enqueueSource(source: ObjectRef): void {
    this.#sources.enqueue(source, Math.floor(this.#objects.mirrorCount(source) / MIRRORS_PER_MS_OF_DELAY));
  }

  #mirrorFindings(source: ObjectRef): Finding[] {
    return this.#engine.findings
      .mentioning(source)
      .filter(({ feature, parent }) => feature === FEATURE && parent && refKey(parent) === refKey(source));
  }
}

function sourceNameOf(annotated: ReflectedObject | undefined): string | undefined {
  return annotated?.mirror && qualifiedName(annotated.mirror.source);
}
