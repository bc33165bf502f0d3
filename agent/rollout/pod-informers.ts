import type { Condition } from "../../shared/features/common/report";
import { type OwnedPod, readOwnedPod } from "../../shared/features/rollout/model/owned-pod";
import type {
  OwnedResource,
  OwnedRevision,
  OwnerKind,
  PodOwner,
} from "../../shared/features/rollout/model/owner";
import { readRevision } from "../../shared/features/rollout/model/workload-kinds";
import type { ObservedOwner } from "../../shared/features/rollout/plan/assess";
import { type KubeObject, type ObjectRef, refKey } from "../../shared/kube/objects";
import { Emitter } from "../../shared/util/emitter";
import type { Engine } from "../engine/engine";
import type { Cache, Index } from "../engine/watch/cache";
import { metaOf } from "../engine/watch/meta";

interface IndexedCache<Value> {
  cache: Cache<Value>;
  byController: Index<Value>;
}

/** The caches that the owners of one kind share, in one namespace or in all. */
interface InformerSet {
  owners: Map<string, ObjectRef>;
  pods: IndexedCache<OwnedPod>;
  children: IndexedCache<OwnedRevision> | undefined;
}

/** Finds the pods of one kind's owners. It watches pods only while some owner is followed. */
export class PodInformers {
  /** Gives the UID of an object whose pods or children have changed. */
  readonly changed = new Emitter<[uid: string]>();
  readonly syncChanged = new Emitter<[owner: ObjectRef]>();
  readonly #engine: Engine;
  readonly #kind: OwnerKind;
  readonly #informers = new Map<string | undefined, InformerSet>();

  constructor(engine: Engine, kind: OwnerKind) {
    this.#engine = engine;
    this.#kind = kind;
  }

  follow(owner: ObjectRef): InformerSet {
    const namespace = this.#scopeOf(owner);
    const informers = this.#informers.get(namespace) ?? this.#open(namespace);
    this.#informers.set(namespace, informers);
    informers.owners.set(refKey(owner), owner);
    return informers;
  }

  release(owner: ObjectRef): void {
    const informers = this.#informers.get(this.#scopeOf(owner));
    if (!informers?.owners.delete(refKey(owner)) || informers.owners.size > 0) return;
    for (const cache of cachesOf(informers)) cache.close();
    this.#informers.delete(this.#scopeOf(owner));
  }

  watcherIds(owner: ObjectRef): string[] {
    const informers = this.#informers.get(this.#scopeOf(owner));
    return informers ? cachesOf(informers).flatMap((cache) => cache.watcherIds(owner.namespace)) : [];
  }

  /** The owner and its pods as the caches have them, or why they cannot say. */
  observe(owner: PodOwner): ObservedOwner | Condition {
    const informers = this.follow(owner.ref);
    const [whyUnreadable] = cachesOf(informers).flatMap(
      (cache) => cache.whyUnreadable(owner.ref.namespace) ?? [],
    );
    if (whyUnreadable) return whyUnreadable;
    const children = [...(informers.children?.byController.get(owner.uid) ?? [])];
    return this.#join(owner, children, (uid) => [...informers.pods.byController.get(uid)]);
  }

  /** The same as `observe`, but read from the API server. The pods are read last, since they change most. */
  async reread(ref: ObjectRef): Promise<ObservedOwner | undefined> {
    const { client, discovery } = this.#engine;
    const resource = await discovery.resolve(this.#kind.type);
    const object = await client.get({ resource, namespace: ref.namespace, name: ref.name, cause: ref });
    const owner = object && this.#kind.read(object, metaOf(object, resource));
    if (!owner || owner.unsupported) return undefined;

    const children = this.#kind.children ? await this.#list(this.#kind.children, ref, readRevision) : [];
    const pods = await this.#list(this.#kind.pods, ref, (pod) => readOwnedPod(pod, this.#kind));
    const own = children.filter(({ controllerUid }) => controllerUid === owner.uid);
    return this.#join(owner, own, (uid) => pods.filter(({ controllerUid }) => controllerUid === uid));
  }

  #join(
    owner: PodOwner,
    children: readonly OwnedRevision[],
    podsOf: (uid: string) => OwnedPod[],
  ): ObservedOwner {
    const pods = [owner, ...children]
      .flatMap(({ uid }) => podsOf(uid))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    return { owner: this.#kind.complete?.(owner, children) ?? owner, pods };
  }

  async #list<Value>(
    source: OwnedResource,
    cause: ObjectRef,
    read: (object: KubeObject) => Value | undefined,
  ): Promise<Value[]> {
    const { type, labelSelector, metadataOnly } = source;
    const resource = await this.#engine.discovery.resolve(type);
    const values: Value[] = [];
    const call = { resource, namespace: cause.namespace, metadataOnly, cause, query: { labelSelector } };
    await this.#engine.client.list(call, (object) => {
      const value = read(object);
      if (value) values.push(value);
    });
    return values;
  }

  #scopeOf(owner: ObjectRef): string | undefined {
    return this.#kind.pods.perNamespace ? owner.namespace : undefined;
  }

  #open(namespace: string | undefined): InformerSet {
    const { pods, children } = this.#kind;
    const informers: InformerSet = {
      owners: new Map(),
      pods: this.#watch(pods, namespace, (object) => readOwnedPod(object, this.#kind)),
      children: children && this.#watch(children, namespace, readRevision),
    };
    // A Deployment's pods name their ReplicaSet.
    const childrenByUid = informers.children?.cache.index(({ uid }) => [uid]);
    const emitOwner = ({
      before,
      after,
    }: Record<"before" | "after", { controllerUid: string } | undefined>): void => {
      for (const uid of new Set([before, after].flatMap((one) => one?.controllerUid ?? []))) {
        const [child] = childrenByUid?.get(uid) ?? [];
        this.changed.emit(child?.controllerUid ?? uid);
      }
    };
    informers.pods.cache.changed.listen(emitOwner);
    informers.children?.cache.changed.listen(emitOwner);
    for (const cache of cachesOf(informers)) {
      cache.syncChanged.listen(() => {
        for (const owner of informers.owners.values()) this.syncChanged.emit(owner);
      });
    }
    return informers;
  }

  #watch<Value extends { controllerUid: string }>(
    { type, labelSelector, metadataOnly }: OwnedResource,
    namespace: string | undefined,
    project: (object: KubeObject) => Value | undefined,
  ): IndexedCache<Value> {
    const scope = namespace === undefined ? undefined : [namespace];
    const cache = this.#engine.watches.cache({ type, labelSelector, metadataOnly, scope, project });
    return { cache, byController: cache.index(({ controllerUid }) => [controllerUid]) };
  }
}

function cachesOf({ pods, children }: InformerSet): (Cache<OwnedPod> | Cache<OwnedRevision>)[] {
  return children ? [pods.cache, children.cache] : [pods.cache];
}
