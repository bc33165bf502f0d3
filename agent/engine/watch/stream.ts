import type { ApiClient, CallOptions } from "../../../shared/kube/api/api-client";
import { ConnectionError } from "../../../shared/kube/errors";
import type { ResourceLocation } from "../../../shared/kube/resources";
import { sleep } from "../../../shared/util/sleep";
import type { WatcherHealth } from "./health";
import { isNewer } from "./meta";
import type { FetchVersion, ServerCacheCheck } from "./server-cache";
import type { Store } from "./store";

export interface WatchStreamOptions {
  client: ApiClient;
  store: Store;
  health: WatcherHealth;
  /** What to watch, and as whom. */
  call: ResourceLocation & CallOptions;
  /**
   * The namespace in which a cluster-wide watch is probed. A probe of one namespace is cheap for the server.
   */
  probeNamespace: string;
  /** How long the watch may be quiet before it is probed. */
  probeAfterMs: number;
  serverCache: ServerCacheCheck | undefined;
}

/** Ends a watch so that it is opened again at once, from where it stopped. */
export class Reopen extends Error {}

const MIN_WATCH_SECONDS = 300;
/**
 * The timeout of a watch that is reopened after a probe. The server ends it with a bookmark, which advances
 * the version past the changes that it filters out. Its end also shows that watches get through.
 */
const REPLAY_WATCH_SECONDS = 5;
const OVERDUE_SECONDS = 15;
const PROBE_TIMEOUT_MS = 10_000;
/** An event may still be on its way when a probe's answer arrives. */
const DELIVERY_GRACE_MS = 1000;
const CATCH_UP_MS = 1000;

/**
 * Feeds a store from one watch request after another, and detects a watch that has stopped delivering.
 *
 * A healthy idle watch may get no bookmark for hours, so a quiet watch is probed: a list that matches no
 * object returns the version of the server's cache. If that is ahead of the store, the watch is reopened and
 * the server replays the gap. Changes that the watch filters out advance that version too, so only a replay
 * that delivers events shows a fault.
 */
export class WatchStream {
  readonly #options: WatchStreamOptions;
  #activeAt = 0;
  /** The last version of the server's cache for which the watch was reopened. */
  #probedVersion = "";
  #caughtUp: NodeJS.Timeout | undefined;
  /** Set while the watch is being replayed. `silent` means that a replay has neither delivered nor ended. */
  #replay: "due" | "silent" | undefined;
  /**
   * Whether etcd has been checked for a restore since the last fault. A restore always breaks the connection
   * first.
   */
  #checkedForRestore = true;

  constructor(options: WatchStreamOptions) {
    this.#options = options;
  }

  /** Resolves when the server ends the watch. If `request` is aborted, it rejects with the reason. */
  async follow(request: AbortController): Promise<void> {
    const { client, store, health, call } = this.#options;
    const timeoutSeconds = this.#replay
      ? REPLAY_WATCH_SECONDS
      : Math.round(MIN_WATCH_SECONDS * (1 + Math.random()));
    const overdue = setTimeout(
      () => {
        this.#replay &&= "silent";
        request.abort(new ConnectionError("the watch outlived its timeout"));
      },
      (timeoutSeconds + OVERDUE_SECONDS) * 1000,
    );
    try {
      await client.watch({
        ...call,
        query: {
          ...call.query,
          resourceVersion: store.lastResourceVersion,
          timeoutSeconds: String(timeoutSeconds),
        },
        timeoutMs: PROBE_TIMEOUT_MS,
        signal: request.signal,
        onOpen: () => {
          this.#enterOpen();
          void this.#probeWhileOpen(request);
        },
        onConnectionHealth: (answering) =>
          answering ? this.#enterOpen() : health.enter("stale", "the connection is not answering"),
        onEvent: (type, object) => {
          if (request.signal.aborted) return;
          const { resourceVersion } = object.metadata;
          if (type !== "BOOKMARK" && !isNewer(resourceVersion, this.#probedVersion)) this.#noteMissedEvent();
          if (type === "DELETED") store.remove(object.metadata, "event");
          else if (type !== "BOOKMARK") store.put(object, call.resource, "event");
          store.lastResourceVersion = resourceVersion;
          // A watch cache that is cut off from etcd still sends bookmarks, so only a real change confirms it.
          if (type === "BOOKMARK" && this.#options.serverCache) return;
          this.#activeAt = performance.now();
          health.confirm();
        },
      });
      request.signal.throwIfAborted();
      this.#replay = undefined;
    } catch (error) {
      if (!(error instanceof Reopen)) this.#checkedForRestore = false;
      throw error;
    } finally {
      clearTimeout(overdue);
      clearTimeout(this.#caughtUp);
      this.#caughtUp = undefined;
      request.abort();
    }
  }

  #noteMissedEvent(): void {
    if (this.#caughtUp) return;
    const { health } = this.#options;
    const cause = "the watch had stopped delivering changes";
    health.countReconnect(cause);
    health.enter("stale", `${cause}; catching up`);
    this.#caughtUp = setTimeout(() => this.#enterOpen(), CATCH_UP_MS);
  }

  async #probeWhileOpen(request: AbortController): Promise<void> {
    this.#activeAt = performance.now();
    while (!request.signal.aborted) {
      const waitMs = this.#activeAt + this.#options.probeAfterMs - performance.now();
      if (waitMs > 0) {
        await sleep(waitMs, request.signal);
        continue;
      }
      try {
        await this.#probe(request);
      } catch (error) {
        // An error status such as 429 says nothing about the watch. A probe with no answer means that it is
        // dead.
        if (error instanceof ConnectionError) request.abort(error);
      }
      this.#activeAt = performance.now();
    }
  }

  /** Sets the state of a watch that is open on a connection that answers. */
  #enterOpen(): void {
    const { health, serverCache } = this.#options;
    if (serverCache?.isBehind) health.enter("stale", "the API server's own cache has fallen behind etcd");
    else if (this.#replay === "silent") health.enter("stale", "new watches deliver nothing either");
    else health.enter("live");
  }

  async #probe(request: AbortController): Promise<void> {
    const { client, store, health, call, probeNamespace, serverCache } = this.#options;
    const fetchVersion: FetchVersion = (resourceVersion) =>
      client.list(
        {
          ...call,
          namespace: call.namespace ?? probeNamespace,
          query: { resourceVersion, fieldSelector: "metadata.name=undrift-watch-probe" },
          metadataOnly: true,
          timeoutMs: PROBE_TIMEOUT_MS,
          signal: request.signal,
        },
        () => {},
      );
    const version = await fetchVersion("0");
    if (await this.#hasGoneBack(version, fetchVersion)) {
      store.lastResourceVersion = undefined;
      return request.abort(new ConnectionError("the cluster is at an earlier version, as after a restore"));
    }
    await serverCache?.runIfDue(fetchVersion);
    if (await this.#isAhead(version, request.signal)) request.abort(new Reopen());
    if (request.signal.aborted) return;

    this.#enterOpen();
    if (!serverCache?.isBehind && !isNewer(version, store.lastResourceVersion ?? "")) health.confirm();
  }

  /**
   * Whether etcd is at an earlier version than the store, as after a restore. The server then sends neither
   * events nor an error. The server's cache can be behind without any fault, so etcd itself is asked.
   */
  async #hasGoneBack(cacheVersion: string, fetchVersion: FetchVersion): Promise<boolean> {
    const { lastResourceVersion: delivered = "" } = this.#options.store;
    if (this.#checkedForRestore || !isNewer(delivered, cacheVersion)) return false;
    const newest = await fetchVersion();
    this.#checkedForRestore = true;
    return isNewer(delivered, newest);
  }

  /** True once for each version of the server's cache that the watch does not reach by itself. */
  async #isAhead(version: string, signal: AbortSignal): Promise<boolean> {
    const { store } = this.#options;
    const { lastResourceVersion: delivered = "" } = store;
    if (!isNewer(version, delivered) || version === this.#probedVersion) return false;
    await sleep(DELIVERY_GRACE_MS, signal);
    if (store.lastResourceVersion !== delivered) return false;
    this.#probedVersion = version;
    this.#replay ??= "due";
    return true;
  }
}
