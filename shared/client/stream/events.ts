import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ConnectionError } from "../../kube/errors";
import type { Resource } from "../../kube/resources";
import { PROBLEM_EVENT_KEY } from "../../protocol/problem-event";
import { type Cluster, REQUEST_TIMEOUT_MS } from "../cluster/cluster";
import type { StatusView } from "../status/view";
import { ProblemEventStore } from "./problem-events";
import { type FeedTiming, ReconnectingSource } from "./reconnecting";

const EVENTS: Resource = { apiVersion: "v1", kind: "Event", plural: "events", namespaced: true };

/** The server ends each watch after this long, so one that lasts longer is dead. */
const WATCH_SECONDS = 120;
/** A proxy that ends every watch at once must not make us spin. */
const MIN_ROUND_MS = 5000;

/** The problems that the agent's Events report in some namespaces, for a user who may not port-forward. */
export class EventsSource extends ReconnectingSource {
  readonly #cluster: Cluster;
  readonly #namespaces: readonly string[];

  constructor(cluster: Cluster, namespaces: readonly string[], timing?: FeedTiming) {
    super(cluster.context, timing);
    this.#cluster = cluster;
    this.#namespaces = namespaces;
  }

  /** Events come with no heartbeat, so an open watch counts as hearing, and the clock is our own. */
  override get view(): StatusView | undefined {
    if (this.status && this.link.state === "live") {
      this.status.at = new Date().toISOString();
      this.heard();
    }
    return super.view;
  }

  protected async connect(signal: AbortSignal): Promise<never> {
    setMaxListeners(0, signal);
    // After a break, an Event that ended a problem may have come and expired, so nothing is carried over.
    const bulletins = new ProblemEventStore(this.#namespaces);
    const opening = new Set(this.#namespaces);
    const publish = (): void => {
      if (opening.size > 0 || signal.aborted) return;
      this.status = bulletins.status();
      this.heard();
      this.announce({ state: "live" });
    };
    const follow = async (namespace: string): Promise<never> => {
      for (;;) {
        const round = sleep(MIN_ROUND_MS, undefined, { signal }).catch(() => {});
        await this.#listAndWatch(namespace, bulletins, signal, () => {
          opening.delete(namespace);
          publish();
        });
        await round;
      }
    };
    return Promise.race(this.#namespaces.map(follow));
  }

  async #listAndWatch(
    namespace: string,
    bulletins: ProblemEventStore,
    signal: AbortSignal,
    onNews: () => void,
  ): Promise<void> {
    const { client } = this.#cluster;
    const call = { resource: EVENTS, namespace, timeoutMs: REQUEST_TIMEOUT_MS };
    const query = { labelSelector: PROBLEM_EVENT_KEY };
    const resourceVersion = await client.list({ ...call, query, signal }, (event) => bulletins.add(event));

    signal.throwIfAborted();
    const watch = new AbortController();
    const giveUp = (): void => watch.abort(new ConnectionError("the watch on Events has gone silent"));
    const deadline = setTimeout(giveUp, WATCH_SECONDS * 1000 + REQUEST_TIMEOUT_MS);
    signal.addEventListener("abort", giveUp);
    try {
      await client.watch({
        ...call,
        query: { ...query, resourceVersion, timeoutSeconds: String(WATCH_SECONDS) },
        signal: watch.signal,
        onOpen: onNews,
        onPulse: (answering) => answering || giveUp(),
        // A problem does not end because its Event expires.
        onEvent: (type, event) => type !== "DELETED" && bulletins.add(event) && onNews(),
      });
    } finally {
      clearTimeout(deadline);
      signal.removeEventListener("abort", giveUp);
    }
  }
}
