import { CONTROL_CONFIG_MAP, RESYNC_NAMESPACE } from "../../../shared/features/common/annotations";
import { isSameObject, type ObjectRef } from "../../../shared/kube/objects";
import { Emitter } from "../../../shared/util/emitter";
import type { Cache, CacheStatus } from "../watch/cache";
import type { Meta } from "../watch/meta";
import type { Watches } from "../watch/watches";

export const NAMESPACE = { apiVersion: "v1", kind: "Namespace" } as const;
const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" } as const;

/**
 * Watches the annotations that control the agent: pauses, and the scope of a resync on the control ConfigMap.
 */
export class ControlAnnotations {
  readonly ref: ObjectRef;
  /** Gives the namespace of the pause, or none if it may concern all. */
  readonly pauseChanged = new Emitter<[namespace?: string]>();
  /** Resolves once the agent knows what is paused. Only the ledger is written before that. */
  readonly loaded: Promise<void>;
  readonly #watches: Watches;
  #markLoaded = (): void => {};
  #settings: Cache<{ resyncNamespace: string | undefined }> | undefined;

  constructor(watches: Watches, ownNamespace: string) {
    this.ref = { ...CONFIG_MAP, namespace: ownNamespace, name: CONTROL_CONFIG_MAP };
    this.#watches = watches;
    this.loaded = new Promise((resolve) => {
      this.#markLoaded = resolve;
    });
    watches.objectChanged.listen((before, after, origin) => {
      const object = after ?? before;
      if (!object || origin === "first-list" || Boolean(before?.paused) === Boolean(after?.paused)) return;
      if (isSameObject(object, this.ref)) this.pauseChanged.emit();
      else this.pauseChanged.emit(object.kind === NAMESPACE.kind ? object.name : object.namespace);
    });
  }

  get paused(): boolean {
    return this.#watches.metaOf(this.ref)?.paused ?? false;
  }

  /** The namespace that the token on the control ConfigMap is for, if not for every watcher. */
  get resyncNamespace(): string | undefined {
    return this.#settings?.get(this.ref)?.resyncNamespace;
  }

  /** The control ConfigMap, the object's Namespace or the object itself, whichever is paused. */
  pausedBy(object: ObjectRef): ObjectRef | undefined {
    if (!this.#watches.hasPaused) return undefined;
    const namespace = object.namespace === undefined ? [] : [{ ...NAMESPACE, name: object.namespace }];
    return [this.ref, ...namespace, object].find((candidate) => this.#watches.metaOf(candidate)?.paused);
  }

  /** Call this after the features have made their caches, so that it can share one of their watches. */
  watch(): void {
    const namespace = this.ref.namespace ?? "";
    const isControl = (meta: Meta): boolean =>
      meta.namespace === namespace && meta.name === CONTROL_CONFIG_MAP;
    const shared = [undefined, namespace].some((scope) =>
      this.#watches.has({ type: CONFIG_MAP, namespace: scope }),
    );
    this.#settings = this.#watches.cache({
      type: CONFIG_MAP,
      scope: this.#watches.has({ type: CONFIG_MAP }) ? "cluster" : [namespace],
      fieldSelector: shared ? undefined : `metadata.name=${CONTROL_CONFIG_MAP}`,
      project: ({ metadata }, meta) =>
        isControl(meta)
          ? { resyncNamespace: metadata.annotations?.[RESYNC_NAMESPACE] || undefined }
          : undefined,
    });
    // The watcher's store already records whether each object is paused, so this cache keeps nothing.
    const namespaces = this.#watches.cache({ type: NAMESPACE, scope: "cluster", project: () => undefined });

    const caches: CacheStatus[] = [this.#settings, namespaces];
    for (const cache of caches) {
      cache.syncChanged.listen(() => {
        if (caches.every(({ hasSynced }) => hasSynced)) this.#markLoaded();
        this.pauseChanged.emit();
      });
    }
  }
}
