import { type KubeObject, qualifiedName } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import { Emitter } from "../../../shared/util/emitter";
import { MultiMap } from "../../../shared/util/multimap";
import type { Meta } from "./meta";
import type { Origin, Sink } from "./store";
import type { Watcher } from "./watcher";

/** Returns what a feature needs of an object, or undefined for one that is of no interest. */
export type Projection<Value> = (object: KubeObject, meta: Meta) => Value | undefined;

export interface Change<Value> {
  /** For a deletion, the object as we last knew it. */
  meta: Meta;
  before: Value | undefined;
  after: Value | undefined;
  origin: Origin;
}

export interface Index<Value> {
  get(key: string): ReadonlySet<Value>;
}

/** What a controller needs to know of a cache, whatever it holds. */
export interface View {
  /** True once every watcher has listed, been refused, or found its kind not installed. */
  readonly hasSynced: boolean;
  /** `settled` or a blind spot has changed. */
  readonly sightChanged: Emitter;
  watcherIds(namespace?: string): string[];
}

export interface CacheHooks {
  /** A projection or a listener threw, or with no error, has since succeeded. */
  onFault(meta: Meta, error?: unknown): void;
  onClose(sink: Sink): void;
}

const UNREADABLE = Symbol("unreadable");

/** One feature's projection of one kind. Several caches share a watcher. */
export class Cache<Value> implements View {
  /** Fires for every new version of an object of interest, even if its projection is the same. */
  readonly changed = new Emitter<[Change<Value>]>();
  readonly sightChanged = new Emitter();
  readonly #watchers: readonly Watcher[];
  readonly #hooks: CacheHooks;
  readonly #values = new Map<string, Value>();
  readonly #indexes: { keysOf(value: Value): Iterable<string>; entries: MultiMap<Value> }[] = [];
  readonly #faulty = new Set<string>();
  readonly #sink: Sink<Value | undefined | typeof UNREADABLE>;
  readonly #unsubscribe: (() => void)[];
  #sight = "";

  constructor(watchers: readonly Watcher[], projection: Projection<Value>, hooks: CacheHooks) {
    this.#watchers = watchers;
    this.#hooks = hooks;
    this.#sink = {
      project: (object, meta) => this.#guard(meta, () => projection(object, meta)),
      // An object that we failed to read keeps its last value. It must not look deleted.
      put: (key, value, meta, origin) => value === UNREADABLE || this.#set(key, value, meta, origin),
      remove: (key, meta, origin) => this.#set(key, undefined, meta, origin),
    };
    this.#unsubscribe = watchers.map((watcher) => watcher.stateChanged.listen(() => this.#checkSight()));
    for (const watcher of watchers) watcher.attach(this.#sink);
  }

  get hasSynced(): boolean {
    return this.#watchers.every(
      ({ store, health }) => store.hasSynced(this.#sink) || health.state === "forbidden",
    );
  }

  /** If this is the same at two moments, no watch under the cache was interrupted between them. */
  get epoch(): number {
    return this.#watchers.reduce((sum, watcher) => sum + watcher.epoch, 0);
  }

  /** Whether every watcher under it is live. */
  get isCurrent(): boolean {
    return this.#watchers.every(({ health }) => health.state === "live");
  }

  /** Whether the projection failed on the object's latest version, so that `get` cannot be trusted. */
  failedOn(object: { namespace?: string; name: string }): boolean {
    return this.#faulty.has(qualifiedName(object));
  }

  get(object: { namespace?: string; name: string }): Value | undefined {
    return this.#values.get(qualifiedName(object));
  }

  values(): IterableIterator<Value> {
    return this.#values.values();
  }

  /** Looks values up by keys of the caller's choosing, so that a change never needs a scan. */
  index(keysOf: (value: Value) => Iterable<string>): Index<Value> {
    const entries = new MultiMap<Value>();
    for (const value of this.#values.values()) for (const key of keysOf(value)) entries.add(key, value);
    this.#indexes.push({ keysOf, entries });
    return entries;
  }

  /** Unseen is not absent. Says why the cache cannot speak for a namespace, if it cannot. */
  blindSpot(namespace?: string): Condition | undefined {
    const watchers = this.#watchersOf(namespace);
    if (watchers.length === 0) {
      const message = `The agent does not watch the namespace ${namespace}; add it to --namespaces.`;
      return { state: "inactive", reason: "NamespaceNotWatched", summary: "namespace not watched", message };
    }
    const blind = watchers.find(({ store }) => !store.hasSynced(this.#sink))?.status;
    if (!blind) return undefined;
    if (blind.state === "forbidden") {
      const message = `The agent cannot read ${blind.resource}: ${blind.message}.`;
      return { state: "blocked", reason: "Forbidden", summary: `cannot read ${blind.resource}`, message };
    }
    const message = `The agent has not yet listed ${blind.resource}${blind.message ? `: ${blind.message}` : ""}.`;
    return { state: "pending", reason: "Loading", summary: `loading ${blind.resource}`, message };
  }

  watcherIds(namespace?: string): string[] {
    return this.#watchersOf(namespace).map((watcher) => watcher.id);
  }

  /** Stops the watchers that no other cache uses. */
  close(): void {
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    this.#hooks.onClose(this.#sink);
  }

  #watchersOf(namespace: string | undefined): Watcher[] {
    return this.#watchers.filter(
      ({ target }) =>
        namespace === undefined || target.namespace === undefined || target.namespace === namespace,
    );
  }

  #set(key: string, after: Value | undefined, meta: Meta, origin: Origin): void {
    if (this.#faulty.delete(key)) this.#hooks.onFault(meta);
    const before = this.#values.get(key);
    if (before === undefined && after === undefined) return;
    if (after === undefined) this.#values.delete(key);
    else this.#values.set(key, after);

    this.#guard(meta, () => {
      for (const { keysOf, entries } of this.#indexes) {
        if (before !== undefined) for (const indexKey of keysOf(before)) entries.delete(indexKey, before);
        if (after !== undefined) for (const indexKey of keysOf(after)) entries.add(indexKey, after);
      }
      this.changed.emit({ meta, before, after, origin });
    });
  }

  /** One object that trips a feature up must not end the watch for all the others. */
  #guard<Result>(meta: Meta, action: () => Result): Result | typeof UNREADABLE {
    try {
      return action();
    } catch (error) {
      this.#faulty.add(qualifiedName(meta));
      this.#hooks.onFault(meta, error);
      return UNREADABLE;
    }
  }

  #checkSight(): void {
    const sight = this.#watchers
      .map(({ store, health }) =>
        store.hasSynced(this.#sink) ? "filled" : `${health.state} ${health.message}`,
      )
      .join();
    if (sight === this.#sight) return;
    this.#sight = sight;
    this.sightChanged.emit();
  }
}
