import type { HistoryMessage } from "../history/changes";
import { membersOf } from "../protocol/members";
import { messageOf } from "../util/text";
import type { Cluster } from "./cluster/cluster";
import { Installation } from "./cluster/installation";
import { readHistory } from "./history/read";
import { AgentRequests } from "./requests";
import { StatusFeed } from "./stream/feed";
import { LocalAgent } from "./stream/routes/local-agent";
import { portForwardRoute } from "./stream/routes/route";
import { EventsSource } from "./stream/sources/events";
import { FallbackSource } from "./stream/sources/fallback";
import { MergedSource } from "./stream/sources/merged";
import type { StatusSource } from "./stream/sources/status-source";
import { StreamSource } from "./stream/sources/stream";

export interface AgentClientOptions {
  /** Where the user says that agents run. The other agents of their installations are found from these. */
  agentNamespaces: readonly [string, ...string[]];
  /** The user's namespaces: those to observe, or to read Events in. */
  namespaces?: readonly string[];
  /** The path of `dist/agent.js`, which observing needs. */
  agentProgram?: string;
  /** Observe from the start, and look for no agent. */
  observe?: boolean;
}

/**
 * A client's access to Undrift in one cluster. The status comes from the agents' streams, from their Events
 * if the port-forward is forbidden, or on request from an agent on this machine.
 */
export class AgentClient {
  readonly feed: StatusFeed;
  readonly requests: AgentRequests;
  readonly #cluster: Cluster;
  readonly #options: AgentClientOptions;
  readonly #installation: Installation;
  #localAgent: LocalAgent | undefined;

  constructor(cluster: Cluster, options: AgentClientOptions) {
    this.#cluster = cluster;
    this.#options = options;
    this.#installation = new Installation(cluster, options.agentNamespaces);
    this.#localAgent = options.observe ? this.#newLocalAgent() : undefined;
    this.feed = new StatusFeed(this.#localAgent ?? this.#installedAgentsSource());
    this.requests = new AgentRequests(cluster, this.#installation, () => ({
      agent: this.feed.view?.status.agent,
      localAgent: this.#localAgent,
    }));
    this.feed.onChange(() => this.feed.health.state === "stopped" && this.#localAgent?.close());
  }

  get isObserving(): boolean {
    return this.#localAgent !== undefined;
  }

  /** Switches to an agent on this machine. That reads Secrets, so call it only when the user asks for it. */
  observe(): void {
    if (this.#localAgent) return;
    const { health } = this.feed;
    if (health.state === "stopped") throw new Error(`${health.problem} Connect again first.`);
    this.#localAgent = this.#newLocalAgent();
    this.feed.switchTo(new StreamSource(this.#localAgent));
  }

  /** Each installed agent's history. Call it once the feed has connected or failed. */
  async histories(): Promise<HistoryMessage[]> {
    const { view, health } = this.feed;
    const installed = view?.live && !view.status.agent.fromEvents && !this.#localAgent;
    const members = installed ? membersOf(view.status.agent) : [];
    const unheard = this.#localAgent
      ? "Only an installed agent keeps a history."
      : "problem" in health
        ? health.problem
        : "You may not port-forward to the agent.";
    const reads = this.#installation.namespaces.map((namespace) => {
      const { agent, problem } =
        members.find((member) => members.length === 1 || member.namespace === namespace) ?? {};
      const route = portForwardRoute(this.#cluster, namespace);
      if (agent?.pod) route.prefer?.(agent.pod);
      return readHistory(this.#cluster, namespace, agent && !problem ? route : (problem ?? unheard));
    });
    const results = await Promise.allSettled(reads);
    // One agent that cannot be read must not hide the others.
    if (results.every(({ status }) => status === "rejected")) await Promise.all(reads);
    return results.map((result) =>
      result.status === "fulfilled" ? result.value : { records: [], problem: messageOf(result.reason) },
    );
  }

  #newLocalAgent(): LocalAgent {
    const { agentProgram: program, agentNamespaces, namespaces = [] } = this.#options;
    if (!program) throw new Error("Observing needs the path of the agent's program.");
    return new LocalAgent(this.#cluster, { program, namespaces, agentNamespace: agentNamespaces[0] });
  }

  #installedAgentsSource(): StatusSource {
    const cluster = this.#cluster;
    const { agentNamespaces, namespaces = [] } = this.#options;
    const installation = this.#installation;
    const streamOf = (namespace: string): StatusSource =>
      new StreamSource(
        portForwardRoute(cluster, namespace, async (pods, signal) => {
          await installation.update(namespace, pods, signal);
          signal.throwIfAborted();
          streams.setAgents(installation.namespaces, streamOf);
        }),
      );
    const streams = new MergedSource(
      cluster.context,
      new Map(agentNamespaces.map((namespace) => [namespace, streamOf(namespace)])),
    );
    return new FallbackSource(
      streams,
      () => new EventsSource(cluster, namespaces.length > 0 ? namespaces : [cluster.namespace]),
    );
  }
}
