import type { ApiClient, CallOptions } from "../../../shared/kube/api/api-client";
import { ConnectionError, hasStatus } from "../../../shared/kube/errors";
import type { KubeObject } from "../../../shared/kube/objects";
import type { ResourceLocation } from "../../../shared/kube/resources";
import { sleep } from "../../../shared/util/sleep";
import type { WatcherHealth } from "./health";
import { isNewer } from "./meta";
import { LastChange, RewindError } from "./rewind";
import type { ServerCacheCheck } from "./server-cache";
import type { Store } from "./store";
import type { WatchTiming } from "./timing";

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
  timing: WatchTiming;
  /** The newest object of the list that the watch follows. */
  newest: LastChange | undefined;
  serverCache: ServerCacheCheck | undefined;
}

/** Ends a watch so that it is opened again at once, from where it stopped. */
export class Reopen extends Error {}

/**
 * The timeout of a watch that is reopened after a probe. The server ends it with a bookmark, which advances
 * the version past the changes that it filters out. Its end also shows that watches get through.
 */
const REPLAY_WATCH_SECONDS = 5;
const PROBE_TIMEOUT_MS = 10_000;
/** An event may still be on its way when a probe's answer arrives. */
const DELIVERY_GRACE_MS = 1000;
const CATCH_UP_MS = 1000;
/** After this many refused probes in a row, a short watch is used in their place. */
const MAX_REFUSED_PROBES = 2;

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
  /** Set while the watch is being replayed. `silent` means that a watch has neither delivered nor ended. */
  #replay: "due" | "silent" | undefined;
  /** How the last watch ended. Unless it ran its full time, etcd may have been restored since. */
  #ended: "on-time" | "reopened" | "broken" = "on-time";
  #lastChange: LastChange | undefined;
  /** The change that the open watch has yet to deliver again. */
  #awaited: LastChange | undefined;
  #refusedProbes = 0;

  constructor(options: WatchStreamOptions) {
    this.#options = options;
    this.#lastChange = options.newest;
  }

  /** Resolves when the server ends the watch. If `request` is aborted, it rejects with the reason. */
  async follow(request: AbortController): Promise<void> {
    try {
      if (this.#ended === "broken") await this.#checkRevision(request.signal);
      this.#awaited =
        this.#ended !== "on-time" && this.#lastChange?.versionBefore ? this.#lastChange : undefined;
      await this.#watch(request);
    } catch (error) {
      if (!(error instanceof Reopen)) this.#ended = "broken";
      else if (this.#ended === "on-time") this.#ended = "reopened";
      if (!hasStatus(error, 410) || !this.#mayHaveExpired()) throw error;
      this.#lastChange = undefined;
      throw new Reopen();
    } finally {
      clearTimeout(this.#caughtUp);
      this.#caughtUp = undefined;
      request.abort();
    }
  }

  /**
   * Whether the awaited change can have left the history of a server that has kept running. The last event of
   * a whole resource cannot, so there a 410 means a restart, and the watcher lists again.
   */
  #mayHaveExpired(): boolean {
    const { namespace, query } = this.#options.call;
    const isFiltered = Boolean(namespace ?? query?.labelSelector ?? query?.fieldSelector);
    return this.#awaited !== undefined && (isFiltered || !this.#awaited.wasWatched);
  }

  async #watch(request: AbortController): Promise<void> {
    const { client, store, health, call, timing, serverCache } = this.#options;
    const [min, max] = timing.watchSeconds;
    const timeoutSeconds =
      this.#replay || this.#awaited ? REPLAY_WATCH_SECONDS : Math.round(min + (max - min) * Math.random());
    const resumedAt = store.lastResourceVersion ?? "";
    // The server's clock may run a little faster than ours.
    const endsAt = performance.now() + timeoutSeconds * 990;
    let overdue: NodeJS.Timeout | undefined;
    const giveUp = (): void => {
      this.#replay = "silent";
      request.abort(new ConnectionError("the watch outlived its timeout"));
    };
    await client
      .watch({
        ...call,
        query: {
          ...call.query,
          resourceVersion: this.#awaited?.versionBefore ?? resumedAt,
          timeoutSeconds: String(timeoutSeconds),
        },
        timeoutMs: PROBE_TIMEOUT_MS,
        signal: request.signal,
        onOpen: () => {
          overdue = setTimeout(giveUp, (timeoutSeconds + timing.overdueSeconds) * 1000);
          this.#enterOpen();
          void this.#probeWhileOpen(request);
        },
        onConnectionHealth: (answering) =>
          answering ? this.#enterOpen() : health.enter("stale", "the connection is not answering"),
        onEvent: (type, object) => {
          if (request.signal.aborted) return;
          if (this.#awaited || !isNewer(object.metadata.resourceVersion, resumedAt))
            this.#checkReplayed(type, object);
          else this.#apply(type, object);
        },
      })
      .finally(() => clearTimeout(overdue));
    request.signal.throwIfAborted();
    this.#replay = undefined;
    this.#ended = performance.now() >= endsAt ? "on-time" : "broken";
    if (this.#ended === "broken") return;
    if (this.#awaited) await this.#explainMissing(this.#awaited, request.signal);
    else if (!serverCache) health.confirm();
  }

  #apply(type: string, object: KubeObject): void {
    const { store, health, call, serverCache } = this.#options;
    const { metadata } = object;
    if (type !== "BOOKMARK") {
      if (!isNewer(metadata.resourceVersion, this.#probedVersion)) this.#noteMissedEvent();
      if (type === "DELETED") store.remove(metadata, "event");
      else store.put(object, call.resource, "event");
      this.#lastChange = new LastChange(metadata, true);
    }
    store.lastResourceVersion = metadata.resourceVersion;
    // A watch cache that is cut off from etcd still sends bookmarks, so only a real change confirms it.
    if (type === "BOOKMARK" && serverCache) return;
    this.#activeAt = performance.now();
    health.confirm();
  }

  /** Checks an event from before the version that the store has reached. */
  #checkReplayed(type: string, { metadata }: KubeObject): void {
    if (this.#awaited?.isReplayedBy(type, metadata)) {
      this.#awaited = undefined;
      this.#replay &&= "due";
      this.#enterOpen();
    } else if (type !== "BOOKMARK" && this.#lastChange?.wasWatched) {
      if (isNewer(metadata.resourceVersion, this.#lastChange.version)) throw new RewindError();
    }
  }

  /**
   * A whole watch has not brought the change. If the server's cache has yet to reach it, that cache is either slow
   * or was filled from a restored etcd and has had no event since. A list from etcd tells which.
   */
  async #explainMissing({ version }: LastChange, signal: AbortSignal): Promise<void> {
    if (!isNewer(version, await this.#fetchVersion(signal, "0"))) throw new RewindError();
    this.#options.store.lastResourceVersion = undefined;
    throw new Reopen();
  }

  /** A watch from a version that etcd has not reached gets neither events nor an error, so etcd is asked. */
  async #checkRevision(signal: AbortSignal): Promise<void> {
    await this.#fetchVersion(signal).catch((error: unknown) => {
      // A rule may allow only the names that are watched, and an aggregated API may refuse the selector.
      if (!hasStatus(error, 400, 403)) throw error;
    });
  }

  /** See `FetchVersion`. It throws if etcd is behind what the watch has already delivered. */
  async #fetchVersion(signal: AbortSignal, resourceVersion?: "0"): Promise<string> {
    const { client, store, call, probeNamespace } = this.#options;
    const delivered = store.lastResourceVersion ?? "";
    const version = await client.list(
      {
        ...call,
        namespace: call.namespace ?? probeNamespace,
        query: { resourceVersion, fieldSelector: "metadata.name=undrift-watch-probe" },
        metadataOnly: true,
        timeoutMs: PROBE_TIMEOUT_MS,
        signal,
      },
      () => {},
    );
    // The server's cache can be behind without any fault.
    if (resourceVersion === undefined && version && isNewer(delivered, version)) throw new RewindError();
    return version;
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
      const waitMs = this.#activeAt + this.#options.timing.probeAfterMs - performance.now();
      if (waitMs > 0) {
        await sleep(waitMs, request.signal);
        continue;
      }
      try {
        await this.#probe(request);
        this.#refusedProbes = 0;
      } catch (error) {
        if (error instanceof ConnectionError || error instanceof RewindError) request.abort(error);
        // An error status such as 429 says nothing about the watch, which must not go unchecked for long.
        else if (!request.signal.aborted && ++this.#refusedProbes % MAX_REFUSED_PROBES === 0) {
          this.#replay ??= "due";
          request.abort(new Reopen());
        }
      }
      this.#activeAt = performance.now();
    }
  }

  /** Sets the state of a watch that is open on a connection that answers. */
  #enterOpen(): void {
    const { health, serverCache } = this.#options;
    if (serverCache?.isBehind) health.enter("stale", "the API server's own cache has fallen behind etcd");
    else if (this.#replay === "silent") health.enter("stale", "no new watch has delivered anything yet");
    else if (!this.#awaited) health.enter("live");
  }

  async #probe(request: AbortController): Promise<void> {
    const { store, health, serverCache } = this.#options;
    const version = await this.#fetchVersion(request.signal, "0");
    await serverCache?.runIfDue((resourceVersion) => this.#fetchVersion(request.signal, resourceVersion));
    if (await this.#isAhead(version, request.signal)) request.abort(new Reopen());
    if (request.signal.aborted) return;

    this.#enterOpen();
    if (!serverCache?.isBehind && !isNewer(version, store.lastResourceVersion ?? "")) health.confirm();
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
