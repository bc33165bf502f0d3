import { FIELD_MANAGER } from "../../../shared/kube/managed-fields";
import { type KubeObject, qualifiedName } from "../../../shared/kube/objects";
import type { Resource } from "../../../shared/kube/resources";
import { isNewer, type Meta, metaOf } from "./meta";

/** How the store learned of a change. Only an `event` is known to have happened just now. */
export type ChangeOrigin = "first-list" | "list" | "event" | "own-write";

/** A cache's end of a store. It receives each version, and keeps its own projection of it. */
export interface Sink<Value = unknown> {
  project(object: KubeObject, meta: Meta): Value;
  put(key: string, value: Value, meta: Meta, origin: ChangeOrigin): void;
  remove(key: string, meta: Meta, origin: ChangeOrigin): void;
}

/**
 * A list in progress. Nothing is visible until it commits, so an incomplete list never looks like deletions.
 */
export interface StagedList {
  add(object: KubeObject): void;
  /** Returns how many objects differed. */
  commit(version: string): number;
}

/** The part of a watcher's objects that a partial list covers. */
export interface ListScope {
  namespace?: string;
  name?: string;
}

/** One version of an object, and what each of `sinks` keeps of it. A list holds one for every object. */
interface ProjectedVersion {
  key: string;
  meta: Meta;
  sinks: readonly Sink[];
  values: readonly unknown[];
}

/** `object` is the new version itself, unless it came in a list. A listener must not keep it. */
export type ObjectChange = [
  before: Meta | undefined,
  after: Meta | undefined,
  origin: ChangeOrigin,
  object?: KubeObject,
];
type OnChange = (...change: ObjectChange) => void;

/** Keeps the metadata of one watcher's objects, and passes each new version to every sink once. */
export class Store {
  /** The version to resume the watch from. Undefined if a list is needed first. */
  lastResourceVersion: string | undefined;
  readonly #metas = new Map<string, Meta>();
  /** For each sink, whether it has had a full list. */
  readonly #sinks = new Map<Sink, boolean>();
  readonly #onChange: OnChange;
  #listed = false;
  #trustsVersions = true;
  #pausedCount = 0;

  constructor(onChange: OnChange) {
    this.#onChange = onChange;
  }

  get size(): number {
    return this.#metas.size;
  }

  get hasPaused(): boolean {
    return this.#pausedCount > 0;
  }

  get sinkCount(): number {
    return this.#sinks.size;
  }

  get(object: { namespace?: string; name: string }): Meta | undefined {
    return this.#metas.get(qualifiedName(object));
  }

  /** Whether it holds a later version of the object. A list from etcd cannot be behind unless etcd went back. */
  isAheadOf(object: Pick<Meta, "namespace" | "name" | "resourceVersion">): boolean {
    return this.#trustsVersions && isNewer(this.get(object)?.resourceVersion ?? "", object.resourceVersion);
  }

  /** After a restore of etcd, a version may stand for other content. The next list passes on every object. */
  distrustVersions(): void {
    this.#trustsVersions = false;
    this.lastResourceVersion = undefined;
  }

  addSink(sink: Sink): void {
    this.#sinks.set(sink, false);
  }

  removeSink(sink: Sink): void {
    this.#sinks.delete(sink);
  }

  hasSynced(sink: Sink): boolean {
    return this.#sinks.get(sink) ?? false;
  }

  /**
   * Ignores a version that is not newer than the stored one, such as the event that follows the agent's own
   * write.
   */
  put(object: KubeObject, resource: Resource, origin: ChangeOrigin): void {
    const known = this.get(object.metadata);
    if (known && !isNewer(object.metadata.resourceVersion, known.resourceVersion)) return;
    const meta = metaOf(object, resource, known);
    if (origin === "own-write") meta.writer = FIELD_MANAGER;
    this.#put(versionOf(object, meta, this.#syncedSinks()), origin, object);
  }

  /** Checks the UID, so that a newer object with the same name is not removed. */
  remove(object: { namespace?: string; name: string; uid: string }, origin: ChangeOrigin): void {
    const known = this.get(object);
    if (known?.uid === object.uid) this.#remove(known, origin);
  }

  /** Begins a list that replaces every object. No watch may be open meanwhile. */
  beginList(resource: Resource): StagedList {
    const sinks = [...this.#sinks.keys()];
    const unsynced = sinks.filter((sink) => !this.hasSynced(sink));
    const unlisted = new Map(this.#metas);
    const staged: ProjectedVersion[] = [];
    return {
      add: (object) => {
        const key = qualifiedName(object.metadata);
        const known = this.#metas.get(key);
        unlisted.delete(key);
        const unchanged = this.#trustsVersions && known?.resourceVersion === object.metadata.resourceVersion;
        if (unchanged && unsynced.length === 0) return;
        const meta = unchanged ? known : metaOf(object, resource);
        staged.push(versionOf(object, meta, unchanged ? unsynced : sinks));
      },
      commit: (version) => {
        for (const meta of unlisted.values()) this.#remove(meta, "list");
        for (const each of staged) this.#put(each, "list");
        for (const sink of sinks) if (this.#sinks.has(sink)) this.#sinks.set(sink, true);
        this.lastResourceVersion = version;
        this.#listed = true;
        this.#trustsVersions = true;
        return unlisted.size + staged.length;
      },
    };
  }

  /** Begins a list of some objects while the watch stays open. For each object, the newer version wins. */
  beginPartialList(resource: Resource, { namespace, name }: ListScope): StagedList {
    const listed = new Set<string>();
    const staged: ProjectedVersion[] = [];
    const isNewVersion = ({
      resourceVersion,
      ...object
    }: Pick<Meta, "namespace" | "name" | "resourceVersion">): boolean =>
      isNewer(resourceVersion, this.get(object)?.resourceVersion ?? "");
    return {
      add: (object) => {
        listed.add(qualifiedName(object.metadata));
        if (!isNewVersion(object.metadata)) return;
        staged.push(versionOf(object, metaOf(object, resource), this.#syncedSinks()));
      },
      commit: (version) => {
        if (this.lastResourceVersion === undefined || isNewer(this.lastResourceVersion, version)) return 0;
        const covered =
          name === undefined ? [...this.#metas.values()] : [this.get({ namespace, name }) ?? []].flat();
        const gone = covered.filter(
          (meta) =>
            meta.namespace === namespace &&
            !listed.has(qualifiedName(meta)) &&
            !isNewer(meta.resourceVersion, version),
        );
        const changed = staged.filter(({ meta }) => isNewVersion(meta));
        for (const meta of gone) this.#remove(meta, "list");
        for (const each of changed) this.#put(each, "list");
        return gone.length + changed.length;
      },
    };
  }

  /** Removes every object, for a kind that is no longer installed. */
  clear(): void {
    for (const meta of this.#metas.values()) this.#remove(meta, "list");
    for (const sink of this.#sinks.keys()) this.#sinks.set(sink, true);
    this.lastResourceVersion = undefined;
  }

  #syncedSinks(): Sink[] {
    return [...this.#sinks.keys()].filter((sink) => this.hasSynced(sink));
  }

  #put({ key, meta, sinks, values }: ProjectedVersion, origin: ChangeOrigin, object?: KubeObject): void {
    const before = this.#metas.get(key);
    this.#metas.set(key, meta);
    this.#pausedCount += Number(meta.paused) - Number(before?.paused ?? false);
    for (const [index, sink] of sinks.entries()) {
      if (this.#sinks.has(sink))
        sink.put(key, values[index], meta, this.hasSynced(sink) ? origin : "first-list");
    }
    if (before !== meta) this.#onChange(before, meta, this.#listed ? origin : "first-list", object);
  }

  #remove(meta: Meta, origin: ChangeOrigin): void {
    const key = qualifiedName(meta);
    if (this.#metas.get(key)?.paused) this.#pausedCount--;
    this.#metas.delete(key);
    for (const sink of this.#sinks.keys()) sink.remove(key, meta, origin);
    this.#onChange(meta, undefined, origin);
  }
}

function versionOf(object: KubeObject, meta: Meta, sinks: readonly Sink[]): ProjectedVersion {
  return { key: qualifiedName(meta), meta, sinks, values: sinks.map((sink) => sink.project(object, meta)) };
}
