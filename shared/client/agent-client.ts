import type { Cluster } from "./cluster/cluster";
import { Requests } from "./requests";
import { EventsSource } from "./stream/events";
import { FallbackSource } from "./stream/fallback";
import { StatusFeed } from "./stream/feed";
import { Observer } from "./stream/local-agent";
import { MergedSource } from "./stream/merged";
import { portForwardRoute } from "./stream/route";
import type { Source } from "./stream/source";
import { StreamSource } from "./stream/stream";

export interface AgentClientOptions {
  /** One for each agent. */
  agentNamespaces: readonly [string, ...string[]];
  /** The user's own: those to observe, or to read Events in. */
  namespaces?: readonly string[];
  /** The path of `dist/agent.js`, which observing needs. */
  agentProgram?: string;
  /** Observe from the start, and look for no agent. */
  observe?: boolean;
}

/**
 * What a client hears of one cluster, and can ask of it: through the agents' streams, through their Events
 * if those are forbidden, or on request through an agent on this machine.
 */
export class AgentClient {
  readonly feed: StatusFeed;
  readonly requests: Requests;
  readonly #cluster: Cluster;
  readonly #options: AgentClientOptions;
  #observer: Observer | undefined;

  constructor(cluster: Cluster, options: AgentClientOptions) {
    this.#cluster = cluster;
    this.#options = options;
    this.#observer = options.observe ? this.#newObserver() : undefined;
    this.feed = new StatusFeed(this.#observer ?? this.#installed());
    this.requests = new Requests(cluster, options.agentNamespaces, () => ({
      agent: this.feed.view?.status.agent,
      observer: this.#observer,
    }));
    this.feed.onChange(() => this.feed.link.state === "stopped" && this.#observer?.close());
  }

  get isObserving(): boolean {
    return this.#observer !== undefined;
  }

  /** This reads Secrets onto the user's machine, so only a person may ask for it. */
  observe(): void {
    if (this.#observer) return;
    const { link } = this.feed;
    if (link.state === "stopped") throw new Error(`${link.problem} Connect again first.`);
    this.#observer = this.#newObserver();
    this.feed.switchTo(new StreamSource(this.#observer));
  }

  #newObserver(): Observer {
    const { agentProgram: program, agentNamespaces, namespaces = [] } = this.#options;
    if (!program) throw new Error("Observing needs the path of the agent's program.");
    return new Observer(this.#cluster, { program, namespaces, agentNamespace: agentNamespaces[0] });
  }

  #installed(): Source {
    const cluster = this.#cluster;
    const { agentNamespaces: homes, namespaces = [] } = this.#options;
    const streamOf = (home: string): Source => new StreamSource(portForwardRoute(cluster, home));
    const streams =
      homes.length === 1
        ? streamOf(homes[0])
        : new MergedSource(cluster.context, new Map(homes.map((home) => [home, streamOf(home)])));
    return new FallbackSource(
      streams,
      () => new EventsSource(cluster, namespaces.length > 0 ? namespaces : [cluster.namespace]),
    );
  }
}
