import { setMaxListeners } from "node:events";
import { EVENTS } from "../../../kube/resources";
import { PROBLEM_EVENT_KEY } from "../../../protocol/problem-event";
import type { Cluster } from "../../cluster/cluster";
import { listAndWatch } from "../../cluster/list-and-watch";
import type { StatusView } from "../../status/status-view";
import { ProblemEventStore } from "./problem-event-store";
import { type FeedTiming, ReconnectingSource } from "./reconnecting";

const WATCH_SECONDS = 120;

/** The problems that the agent's Events report in some namespaces, for a user who may not port-forward. */
export class EventsSource extends ReconnectingSource {
  readonly #cluster: Cluster;
  readonly #namespaces: readonly string[];

  constructor(cluster: Cluster, namespaces: readonly string[], timing?: FeedTiming) {
    super(cluster.context, timing);
    this.#cluster = cluster;
    this.#namespaces = namespaces;
  }

  /** Events have no heartbeat, so the view counts as current while the watch is open, by the local clock. */
  override get view(): StatusView | undefined {
    if (this.status && this.health.state === "live") {
      this.status.at = new Date().toISOString();
      this.markHeard();
    }
    return super.view;
  }

  protected async connect(signal: AbortSignal): Promise<never> {
    setMaxListeners(0, signal);
    // Each connection starts empty, since an Event that ended a problem may have expired in between.
    const store = new ProblemEventStore(this.#namespaces);
    const opening = new Set(this.#namespaces);
    const publish = (): void => {
      if (opening.size > 0 || signal.aborted) return;
      this.status = store.status();
      this.markHeard();
      this.setHealth({ state: "live" });
    };
    const follow = (namespace: string): Promise<never> =>
      listAndWatch(this.#cluster, {
        resource: EVENTS,
        namespace,
        query: { labelSelector: PROBLEM_EVENT_KEY },
        watchSeconds: WATCH_SECONDS,
        signal,
        onList: (events) => {
          for (const event of events) store.add(event);
        },
        onWatching: () => {
          opening.delete(namespace);
          publish();
        },
        // A problem does not end because its Event expires.
        onEvent: (type, event) => type !== "DELETED" && store.add(event) && publish(),
      });
    return Promise.race(this.#namespaces.map(follow));
  }
}
