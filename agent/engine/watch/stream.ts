import type { ApiClient, CallOptions } from "../../../shared/kube/api/api-client";
import { ConnectionError } from "../../../shared/kube/errors";
import type { Location } from "../../../shared/kube/resources";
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
  call: Location & CallOptions;
  /** Where to aim the probe of a cluster-wide watch. A namespace makes it cheap for the server. */
  probeNamespace: string;
  /** How long the watch may be quiet before we ask the server whether it should be. */
  probeAfterMs: number;
  serverCache: ServerCacheCheck | undefined;
}

/** Ends a watch so that it is opened again at once, from where it stopped. */
export class Reopen extends Error {}

const MIN_WATCH_SECONDS = 300;
/**
 * A watch that is reopened after a probe is a short one. The server ends it with a bookmark, which moves
 * us past the changes that it filters out, and its ending shows that watches get through at all.
 */
const REPLAY_WATCH_SECONDS = 5;
const OVERDUE_SECONDS = 15;
const PROBE_TIMEOUT_MS = 10_000;
/** An event may still be on its way when a probe's answer arrives. */
const DELIVERY_GRACE_MS = 1000;
const CATCH_UP_MS = 1000;

/**
 * Feeds a store from one watch request after another, and notices when a watch has gone silent.
 *
 * Silence proves nothing, since an idle watch may get no bookmark for hours. So a quiet watch is
 * probed: a list that matches no object returns the version of the server's cache. If that is ahead of
 * us, the watch is reopened and the server replays the gap. Changes that the watch filters out move
 * that version too, so only a replay that brings events shows a fault.
 */
export class WatchStream {
  readonly #setting: WatchStreamOptions;
  #heardAt = 0;
  /** The last version that we reopened for. */
  #probedVersion = "";
  #caughtUp: NodeJS.Timeout | undefined;
  /** `mute` once a replay has neither delivered nor ended. */
  #replay: "due" | "mute" | undefined;
  /** Whether etcd was seen to be at least where we are, since the last fault. A restore is an outage. */
  #positionChecked = true;

  constructor(setting: WatchStreamOptions) {
    this.#setting = setting;
  }

  /** Resolves when the server ends the watch. If `request` is aborted, it rejects with the reason. */
  async follow(request: AbortController): Promise<void> {
    const { client, store, health, call } = this.#setting;
    const timeoutSeconds = this.#replay
      ? REPLAY_WATCH_SECONDS
      : Math.round(MIN_WATCH_SECONDS * (1 + Math.random()));
    const overdue = setTimeout(
      () => {
        this.#replay &&= "mute";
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
        onPulse: (answering) =>
          answering ? this.#enterOpen() : health.enter("stale", "the connection is not answering"),
        onEvent: (type, object) => {
          if (request.signal.aborted) return;
          const { resourceVersion } = object.metadata;
          if (type !== "BOOKMARK" && !isNewer(resourceVersion, this.#probedVersion)) this.#noteMissedEvent();
          if (type === "DELETED") store.remove(object.metadata, "event");
          else if (type !== "BOOKMARK") store.put(object, call.resource, "event");
          store.lastResourceVersion = resourceVersion;
          // A cache that is cut off still sends bookmarks, so only a change says that all is well.
          if (type === "BOOKMARK" && this.#setting.serverCache) return;
          this.#heardAt = performance.now();
          health.confirm();
        },
      });
      request.signal.throwIfAborted();
      this.#replay = undefined;
    } catch (error) {
      if (!(error instanceof Reopen)) this.#positionChecked = false;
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
    const { health } = this.#setting;
    const cause = "the watch had stopped delivering changes";
    health.countReconnect(cause);
    health.enter("stale", `${cause}; catching up`);
    this.#caughtUp = setTimeout(() => this.#enterOpen(), CATCH_UP_MS);
  }

  async #probeWhileOpen(request: AbortController): Promise<void> {
    this.#heardAt = performance.now();
    while (!request.signal.aborted) {
      const waitMs = this.#heardAt + this.#setting.probeAfterMs - performance.now();
      if (waitMs > 0) {
        await sleep(waitMs, request.signal);
        continue;
      }
      try {
        await this.#probe(request);
      } catch (error) {
        // A refusal, such as a 429, says nothing about the watch. No answer at all does.
        if (error instanceof ConnectionError) request.abort(error);
      }
      this.#heardAt = performance.now();
    }
  }

  /** The state of a watch that is open and answering. */
  #enterOpen(): void {
    const { health, serverCache } = this.#setting;
    if (serverCache?.isBehind) health.enter("stale", "the API server's own cache has fallen behind etcd");
    else if (this.#replay === "mute") health.enter("stale", "new watches deliver nothing either");
    else health.enter("live");
  }

  async #probe(request: AbortController): Promise<void> {
    const { client, store, health, call, probeNamespace, serverCache } = this.#setting;
    const ask: FetchVersion = (resourceVersion) =>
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
    const version = await ask("0");
    if (await this.#hasGoneBack(version, ask)) {
      store.lastResourceVersion = undefined;
      return request.abort(new ConnectionError("the cluster is at an earlier version, as after a restore"));
    }
    await serverCache?.runIfDue(ask);
    if (await this.#isAhead(version, request.signal)) request.abort(new Reopen());
    if (request.signal.aborted) return;

    this.#enterOpen();
    if (!serverCache?.isBehind && !isNewer(version, store.lastResourceVersion ?? "")) health.confirm();
  }

  /** A watch from a future version gets silence. A quiet cache is often behind us, but etcd never is. */
  async #hasGoneBack(cacheVersion: string, ask: FetchVersion): Promise<boolean> {
    const { lastResourceVersion: position = "" } = this.#setting.store;
    if (this.#positionChecked || !isNewer(position, cacheVersion)) return false;
    const newest = await ask();
    this.#positionChecked = true;
    return isNewer(position, newest);
  }

  /** True once for each version of the server's cache that the watch does not reach by itself. */
  async #isAhead(version: string, signal: AbortSignal): Promise<boolean> {
    const { store } = this.#setting;
    const { lastResourceVersion: position = "" } = store;
    if (!isNewer(version, position) || version === this.#probedVersion) return false;
    await sleep(DELIVERY_GRACE_MS, signal);
    if (store.lastResourceVersion !== position) return false;
    this.#probedVersion = version;
    this.#replay ??= "due";
    return true;
  }
}
