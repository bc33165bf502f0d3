import { join } from "node:path";
import { AgentClient } from "../../shared/client/agent-client";
import { Cluster } from "../../shared/client/cluster/cluster";
import { parseAgentNamespaces } from "../../shared/client/cluster/namespaces";
import { Requests } from "../../shared/client/requests";
import type { StatusView } from "../../shared/client/status/view";
import { StatusFeed } from "../../shared/client/stream/feed";
import { directRoute } from "../../shared/client/stream/route";
import { causeOf } from "../../shared/client/stream/source";
import type { Invocation } from "./invocation";
import { PACKAGE_ROOT } from "./package-root";

const LOADING_TIMEOUT_MS = 15_000;
/** The local agent has only just started, and reads the whole cluster over the user's own connection. */
const OBSERVER_TIMEOUT_MS = 120_000;

/** What one command uses of the cluster and the agent. Each is opened only if it is asked for. */
export class Session {
  readonly #invocation: Invocation;
  #cluster: Cluster | undefined;
  #contact: AgentClient | undefined;
  #feed: StatusFeed | undefined;

  constructor(invocation: Invocation) {
    this.#invocation = invocation;
  }

  /** For the message of a failed request. */
  get place(): string | undefined {
    return this.#cluster?.context;
  }

  get cluster(): Cluster {
    const { kubeconfig, context } = this.#invocation;
    this.#cluster ??= new Cluster({ kubeconfig, context });
    return this.#cluster;
  }

  get feed(): StatusFeed {
    const { agent } = this.#invocation;
    this.#feed ??= agent ? new StatusFeed(directRoute(agent)) : this.#makeContact().feed;
    return this.#feed;
  }

  /** The first snapshot. A command fails at once where the editor would keep trying. */
  connect(): Promise<StatusView> {
    const { feed } = this;
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (feed.view) resolve(feed.view);
        else if ("problem" in feed.link) {
          const hint = causeOf(feed.link) === "no-agent" ? " With --observe, none is needed." : "";
          reject(new Error(`${feed.link.problem}${hint}`));
        }
      };
      feed.onChange(check);
      check();
    });
  }

  /** Gives a starting agent a moment to load, since until then the lack of a finding means nothing. */
  async view(): Promise<StatusView> {
    const first = await this.connect();
    const loaded = (view: StatusView): StatusView | undefined =>
      view.status.agent.loaded ? view : undefined;
    return this.feed
      .until(loaded, AbortSignal.timeout(this.#invocation.observe ? OBSERVER_TIMEOUT_MS : LOADING_TIMEOUT_MS))
      .catch(() => this.feed.view ?? first);
  }

  /** It connects only where the agent must say where a request goes. */
  async requests(): Promise<Requests> {
    const { command, agent, agentNamespace, object, namespace, observe } = this.#invocation;
    const homes = parseAgentNamespaces(agentNamespace);
    if (agent && !agentNamespace && !object) {
      return new Requests(this.cluster, (await this.connect()).status.agent.namespace);
    }
    // With no agent to say which of them watches the namespace, each gets the request.
    if (command === "resync" && homes.length > 1 && namespace && !object)
      await this.connect().catch(() => {});
    const contact = observe ? this.#makeContact() : this.#contact;
    return contact?.requests ?? new Requests(this.cluster, homes);
  }

  close(): void {
    this.#feed?.stop();
    this.#cluster?.close();
  }

  #makeContact(): AgentClient {
    const { agentNamespace, namespaces, namespace, observe } = this.#invocation;
    this.#contact ??= new AgentClient(this.cluster, {
      agentNamespaces: parseAgentNamespaces(agentNamespace),
      // To judge a mirror, an observer must see its source's namespace too, so -n does not narrow it.
      namespaces: namespaces.length === 0 && namespace && !observe ? [namespace] : namespaces,
      agentProgram: join(PACKAGE_ROOT, "dist/agent.js"),
      observe,
    });
    return this.#contact;
  }
}
