import type { ApiClient, CallOptions } from "../../../shared/kube/api/api-client";
import type { Discovery, TypeName } from "../../../shared/kube/api/discovery";
import { ConnectionError, hasStatus, retryAfterMs, UnknownKindError } from "../../../shared/kube/errors";
import { groupOf } from "../../../shared/kube/objects";
import { type Resource, type ResourceLocation, resourceName } from "../../../shared/kube/resources";
import type { WatcherStatus } from "../../../shared/protocol/watchers";
import { backoffMs } from "../../../shared/util/backoff";
import { Emitter } from "../../../shared/util/emitter";
import { sleep } from "../../../shared/util/sleep";
import { messageOf } from "../../../shared/util/text";
import type { CacheBudget } from "./cache-budget";
import { WatcherHealth } from "./health";
import { isNewer } from "./meta";
import { LastChange, RewindError } from "./rewind";
import { ServerCacheCheck } from "./server-cache";
import { type ListScope, type ObjectChange, type Sink, Store } from "./store";
import { Reopen, WatchStream } from "./stream";
import { timingOf } from "./timing";

/** Everything that makes one watch differ from another. */
export interface WatchTarget {
  type: TypeName;
  /** Undefined for the whole cluster. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  /** The user to watch as. */
  as?: string;
}

export interface WatcherServices {
  client: ApiClient;
  discovery: Discovery;
  ownNamespace: string;
}

const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 8000;
const MAX_FORBIDDEN_RETRY_MS = 20_000;
/** A watch that ends sooner than this counts as a failure, so that it cannot spin. */
const MIN_HEALTHY_WATCH_MS = 1000;
/** No watch is open during a list, so a watcher that lists again for this long is stale. */
const MAX_LIVE_LIST_MS = 5000;
/** The watch on CRDs normally reports a new kind. This poll is for agents that may not watch CRDs. */
const NOT_INSTALLED_POLL_MS = 60_000;
/** Discovery lags behind a new CRD, so it is polled this often for a while. */
const EAGER_POLL_MS = 500;
const EAGER_FOR_MS = 10_000;
/**
 * A page of very large objects cannot be read within the timeout of one request, however often it is tried. After
 * each list that has timed out, the pages get the next of these sizes.
 */
const SMALLER_PAGES = [100, 20];
/** A list that loses its connection after this long is taken to have timed out. */
const SLOW_LIST_MS = 30_000;

/**
 * Keeps a store current, like client-go's Reflector. It lists once and then watches, and lists again only if
 * the server cannot resume the watch.
 */
export class Watcher {
  readonly id: string;
  readonly target: WatchTarget;
  readonly objectChanged = new Emitter<ObjectChange>();
  readonly stateChanged = new Emitter();
  /** This watcher has found that etcd was restored. */
  readonly rewound = new Emitter();
  readonly store: Store;
  readonly health = new WatcherHealth(() => this.stateChanged.emit());
  /** Undefined until discovery has found the kind. */
  resource: Resource | undefined;
  /** Increases whenever the watch may have been interrupted. Within one epoch, events arrive promptly. */
  epoch = 0;
  readonly #services: WatcherServices;
  readonly #serverCache = new ServerCacheCheck();
  /** Aborting it ends whatever the loop is waiting for. */
  #step = new AbortController();
  #stream: WatchStream | undefined;
  #listWaiters: ((failure?: unknown) => void)[] = [];
  #listWanted = false;
  #timedOutLists = 0;
  #eagerUntil = 0;
  #running = false;

  constructor(target: WatchTarget, services: WatcherServices, budget?: CacheBudget) {
    this.store = new Store((...change) => this.objectChanged.emit(...change), budget);
    this.id = watcherId(target);
    this.target = target;
    this.#services = services;
  }

  get status(): WatcherStatus {
    const { type, namespace, labelSelector, fieldSelector, as } = this.target;
    return {
      id: this.id,
      resource: this.resource ? resourceName(this.resource) : typeLabel(type),
      namespace,
      selector: [labelSelector, fieldSelector].filter(Boolean).join(",") || undefined,
      identity: as,
      objects: this.store.size,
      ...this.health.report(),
    };
  }

  start(): void {
    if (this.#running) return;
    this.#running = true;
    void this.#run();
  }

  stop(): void {
    this.#running = false;
    this.#step.abort(new Reopen());
    this.#answerListWaiters();
  }

  /** Whole objects are not cached, so a sink that is added while the watcher runs causes a new list. */
  attach(sink: Sink): void {
    this.store.addSink(sink);
    if (this.#running) this.#listAgain();
  }

  /** Call this when the kind's CRD may have just been installed. */
  rediscover(): void {
    this.#eagerUntil = performance.now() + EAGER_FOR_MS;
    if (this.health.state === "not-installed") this.#step.abort(new Reopen());
  }

  /** Lists again after a restore of etcd, and takes no object for unchanged because of its version. */
  startOver(): void {
    this.store.distrustVersions();
    if (this.#wasWatching) this.health.enter("stale", new RewindError().message);
    this.#listAgain();
  }

  /** Replaces the store's content with a new list. */
  relist(): Promise<void> {
    if (!this.#running) return Promise.resolve();
    return new Promise((resolve, reject) => {
      this.#listWaiters.push((failure) => (failure === undefined ? resolve() : reject(failure)));
      this.#listAgain();
    });
  }

  /** Reads a namespace, or one object, from the API server and not from its cache. */
  async reread(extent: ListScope, options: CallOptions = {}): Promise<void> {
    if (!this.resource || this.store.lastResourceVersion === undefined) return this.relist();
    const call = this.#call(this.resource);
    const byName = extent.name && `metadata.name=${extent.name.replace(/[\\,=]/g, "\\$&")}`;
    const fieldSelector = [this.target.fieldSelector, byName].filter(Boolean).join(",");
    const listing = this.store.beginPartialList(this.resource, extent);
    try {
      const version = await this.#services.client.list(
        { ...call, ...options, namespace: extent.namespace, query: { ...call.query, fieldSelector } },
        listing.add,
      );
      // The watch should have brought these changes, so it may be dead.
      if (listing.commit(version) > 0) this.#step.abort(new Reopen());
    } finally {
      listing.close();
    }
  }

  #listAgain(): void {
    this.#listWanted = true;
    this.#step.abort(new Reopen());
  }

  async #run(): Promise<void> {
    let failures = 0;
    while (this.#running) {
      const startedAt = performance.now();
      try {
        await this.#listAndWatch();
        if (performance.now() - startedAt < MIN_HEALTHY_WATCH_MS)
          throw new ConnectionError("the watch ended at once");
        failures = 0;
      } catch (error) {
        this.epoch++;
        if (error instanceof Reopen || !this.#running) continue;
        if (error instanceof RewindError) this.rewound.emit();
        const wasSteady = this.#wasWatching && performance.now() - startedAt >= MIN_HEALTHY_WATCH_MS;
        failures = wasSteady ? 1 : failures + 1;
        this.#step = new AbortController();
        await sleep(Math.max(this.#recover(error, failures), retryAfterMs(error)), this.#step.signal);
      }
    }
  }

  get #wasWatching(): boolean {
    return this.health.state === "live" || this.health.state === "stale";
  }

  async #listAndWatch(): Promise<void> {
    this.#step = new AbortController();
    const step = this.#step;
    const resource = await this.#services.discovery.resolve(this.target.type);
    this.resource = resource;

    if (this.#listWanted || this.store.lastResourceVersion === undefined || !this.#stream) {
      const slow = setTimeout(() => {
        if (this.health.state === "live") this.health.enter("stale", "a new list is under way");
      }, MAX_LIVE_LIST_MS);
      const newest = await this.#list(resource, step.signal).finally(() => clearTimeout(slow));
      this.#stream = this.#newStream(resource, newest);
      this.health.lists++;
      this.health.confirm();
      this.stateChanged.emit();
      this.#answerListWaiters();
    }
    await this.#stream.follow(step);
  }

  /** Replaces the store's content, and returns the newest object's change. */
  async #list(resource: Resource, signal: AbortSignal): Promise<LastChange | undefined> {
    // While there is no version, the store accepts no own write or partial list, which this list could
    // overwrite.
    this.store.lastResourceVersion = undefined;
    this.#listWanted = false;
    const listing = this.store.beginList(resource);
    let newest: LastChange | undefined;
    const call = this.#call(resource);
    const limit = SMALLER_PAGES[Math.min(this.#timedOutLists, SMALLER_PAGES.length) - 1];
    if (limit) call.query = { ...call.query, limit: String(limit) };
    const startedAt = performance.now();
    try {
      const version = await this.#services.client.list({ ...call, signal }, (object) => {
        const { metadata } = object;
        if (this.store.isAheadOf(metadata)) throw new RewindError();
        if (isNewer(metadata.resourceVersion, newest?.version ?? ""))
          newest = new LastChange(metadata, false);
        listing.add(object);
      });
      signal.throwIfAborted();
      listing.commit(version);
      this.#timedOutLists = 0;
    } catch (error) {
      const wasSlow = error instanceof ConnectionError && performance.now() - startedAt > SLOW_LIST_MS;
      if (wasSlow || hasStatus(error, 504)) this.#timedOutLists++;
      throw error;
    } finally {
      listing.close();
    }
    return newest;
  }

  /** Records the failure in the watcher's health, and returns how long to wait before the next attempt. */
  #recover(error: unknown, failures: number): number {
    const cause = hasStatus(error, 410) ? "its version had expired, so it lists again" : messageOf(error);
    if (this.#wasWatching) this.health.countReconnect(cause);

    // A 404 may come from a proxy, so the store is cleared only if discovery says that the kind is gone.
    if (hasStatus(error, 404)) this.#services.discovery.forget(groupOf(this.target.type.apiVersion));
    if (error instanceof UnknownKindError) {
      this.store.clear();
      this.health.enter("not-installed", `${typeLabel(this.target.type)} is not installed`);
      this.#answerListWaiters();
      return performance.now() < this.#eagerUntil ? EAGER_POLL_MS : NOT_INSTALLED_POLL_MS;
    }

    this.#answerListWaiters(error);
    if (hasStatus(error, 403)) {
      const { missingRule } = error;
      this.health.enter("forbidden", missingRule ? `RBAC lacks ${missingRule}` : cause, missingRule);
      return backoffMs(failures, 1000, MAX_FORBIDDEN_RETRY_MS);
    }
    if (
      hasStatus(error, 410) ||
      (hasStatus(error, 504) && error.causes.includes("ResourceVersionTooLarge"))
    ) {
      this.store.lastResourceVersion = undefined;
    }
    this.health.enter(this.#wasWatching && failures === 1 ? "stale" : "failing", cause);
    return backoffMs(failures, FIRST_RETRY_MS, MAX_RETRY_MS);
  }

  #answerListWaiters(failure?: unknown): void {
    for (const answer of this.#listWaiters.splice(0)) answer(failure);
  }

  #call(resource: Resource): ResourceLocation & CallOptions {
    const { namespace, labelSelector, fieldSelector, metadataOnly, as } = this.target;
    return { resource, namespace, metadataOnly, as, query: { labelSelector, fieldSelector } };
  }

  #newStream(resource: Resource, newest: LastChange | undefined): WatchStream {
    const { client, ownNamespace } = this.#services;
    const holdsConfig = resource.apiVersion === "v1" && ["Secret", "ConfigMap"].includes(resource.kind);
    return new WatchStream({
      client,
      store: this.store,
      health: this.health,
      call: this.#call(resource),
      probeNamespace: ownNamespace,
      timing: timingOf(resource, Boolean(this.target.labelSelector ?? this.target.fieldSelector)),
      newest,
      serverCache: holdsConfig ? this.#serverCache : undefined,
    });
  }
}

function typeLabel(type: TypeName): string {
  const group = groupOf(type.apiVersion);
  return `${"kind" in type ? type.kind : type.plural}${group && `.${group}`}`;
}

export function watcherId({
  type,
  namespace,
  labelSelector,
  fieldSelector,
  metadataOnly,
  as,
}: WatchTarget): string {
  const parts = [
    `${type.apiVersion}/${"kind" in type ? type.kind : type.plural}`,
    metadataOnly && "metadata",
    namespace && `in ${namespace}`,
    labelSelector && `labelled ${labelSelector}`,
    fieldSelector && `where ${fieldSelector}`,
    as && `as ${as}`,
  ];
  return parts.filter(Boolean).join(" ");
}
