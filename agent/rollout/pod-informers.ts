import { controllerOf } from "../../shared/features/common/replace/pod";
import { type OwnedPod, readOwnedPod } from "../../shared/features/rollout/model/owned-pod";
import type { Child, Owner, OwnerKind, Source } from "../../shared/features/rollout/model/owner";
import { REVISION_LABEL } from "../../shared/features/rollout/model/workload-kinds";
import type { Observation } from "../../shared/features/rollout/plan/assess";
import { type KubeObject, type ObjectRef, refKey } from "../../shared/kube/objects";
import type { Condition } from "../../shared/protocol/report";
import { Emitter } from "../../shared/util/emitter";
import type { Engine } from "../engine/engine";
import type { Cache, Index } from "../engine/watch/cache";
import { metaOf } from "../engine/watch/meta";

interface Indexed<Value> {
  cache: Cache<Value>;
  byController: Index<Value>;
}

/** The caches that the owners of one kind share, in one namespace or in all. */
interface Share {
  owners: Map<string, ObjectRef>;
  pods: Indexed<OwnedPod>;
  children: Indexed<Child> | undefined;
}

/** Finds the pods of one kind's owners. It watches pods only while some owner is followed. */
export class PodInformers {
  /** Gives the UID of an object whose pods or children have changed. */
  readonly changed = new Emitter<[uid: string]>();
  readonly sightChanged = new Emitter<[owner: ObjectRef]>();
  readonly #engine: Engine;
  readonly #kind: OwnerKind;
  readonly #shares = new Map<string | undefined, Share>();

  constructor(engine: Engine, kind: OwnerKind) {
    this.#engine = engine;
    this.#kind = kind;
  }

  follow(owner: ObjectRef): Share {
    const namespace = this.#scopeOf(owner);
    const share = this.#shares.get(namespace) ?? this.#open(namespace);
    this.#shares.set(namespace, share);
    share.owners.set(refKey(owner), owner);
    return share;
  }

  release(owner: ObjectRef): void {
    const share = this.#shares.get(this.#scopeOf(owner));
    if (!share?.owners.delete(refKey(owner)) || share.owners.size > 0) return;
    for (const cache of cachesOf(share)) cache.close();
    this.#shares.delete(this.#scopeOf(owner));
  }

  watcherIds(owner: ObjectRef): string[] {
    const share = this.#shares.get(this.#scopeOf(owner));
    return share ? cachesOf(share).flatMap((cache) => cache.watcherIds(owner.namespace)) : [];
  }

  /** The owner and its pods as the caches have them, or why they cannot say. */
  observe(owner: Owner): Observation | Condition {
    const share = this.follow(owner.ref);
    const [blindSpot] = cachesOf(share).flatMap((cache) => cache.blindSpot(owner.ref.namespace) ?? []);
    if (blindSpot) return blindSpot;
    const children = [...(share.children?.byController.get(owner.uid) ?? [])];
    return this.#join(owner, children, (uid) => [...share.pods.byController.get(uid)]);
  }

  /** The same, from the API server. The pods are read last, since they change most. */
  async reread(ref: ObjectRef): Promise<Observation | undefined> {
    const { client, discovery } = this.#engine;
    const resource = await discovery.resolve(this.#kind.type);
    const object = await client.get({ resource, namespace: ref.namespace, name: ref.name, cause: ref });
    const owner = object && this.#kind.read(object, metaOf(object, resource));
    if (!owner || owner.unsupported) return undefined;

    const children = this.#kind.children ? await this.#list(this.#kind.children, ref, readChild) : [];
    const pods = await this.#list(this.#kind.pods, ref, (pod) => readOwnedPod(pod, this.#kind));
    const own = children.filter(({ controllerUid }) => controllerUid === owner.uid);
    return this.#join(owner, own, (uid) => pods.filter(({ controllerUid }) => controllerUid === uid));
  }

  #join(owner: Owner, children: readonly Child[], podsOf: (uid: string) => OwnedPod[]): Observation {
    const pods = [owner, ...children]
      .flatMap(({ uid }) => podsOf(uid))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    return { owner: this.#kind.complete?.(owner, children) ?? owner, pods };
  }

  async #list<Value>(
    source: Source,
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

  #open(namespace: string | undefined): Share {
    const { pods, children } = this.#kind;
    const share: Share = {
      owners: new Map(),
      pods: this.#watch(pods, namespace, (object) => readOwnedPod(object, this.#kind)),
      children: children && this.#watch(children, namespace, readChild),
    };
    // A Deployment's pods name their ReplicaSet.
    const childrenByUid = share.children?.cache.index(({ uid }) => [uid]);
    const announce = ({
      before,
      after,
    }: Record<"before" | "after", { controllerUid: string } | undefined>): void => {
      for (const uid of new Set([before, after].flatMap((one) => one?.controllerUid ?? []))) {
        const [child] = childrenByUid?.get(uid) ?? [];
        this.changed.emit(child?.controllerUid ?? uid);
      }
    };
    share.pods.cache.changed.listen(announce);
    share.children?.cache.changed.listen(announce);
    for (const cache of cachesOf(share)) {
      cache.sightChanged.listen(() => {
        for (const owner of share.owners.values()) this.sightChanged.emit(owner);
      });
    }
    return share;
  }

  #watch<Value extends { controllerUid: string }>(
    { type, labelSelector, metadataOnly }: Source,
    namespace: string | undefined,
    project: (object: KubeObject) => Value | undefined,
  ): Indexed<Value> {
    const scope = namespace === undefined ? undefined : [namespace];
    const cache = this.#engine.watches.cache({ type, labelSelector, metadataOnly, scope, project });
    return { cache, byController: cache.index(({ controllerUid }) => [controllerUid]) };
  }
}

function cachesOf({ pods, children }: Share): (Cache<OwnedPod> | Cache<Child>)[] {
  return children ? [pods.cache, children.cache] : [pods.cache];
}

function readChild(object: KubeObject): Child | undefined {
  const { uid, labels } = object.metadata;
  const controllerUid = controllerOf(object);
  const revision = typeof object.revision === "number" ? object.revision : 0;
  return controllerUid === undefined
    ? undefined
    : { uid, controllerUid, revision, hash: labels?.[REVISION_LABEL] };
}
