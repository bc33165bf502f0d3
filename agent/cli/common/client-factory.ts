import { join } from "node:path";
import type { ActionClients } from "../../../shared/client/actions/outcome";
import { AgentClient } from "../../../shared/client/agent-client";
import { Cluster } from "../../../shared/client/cluster/cluster";
import { parseAgentNamespaces } from "../../../shared/client/cluster/namespaces";
import { askForHistory } from "../../../shared/client/history/read";
import { AgentRequests } from "../../../shared/client/requests";
import type { StatusView } from "../../../shared/client/status/status-view";
import type { ActionTarget } from "../../../shared/client/status/target";
import { StatusFeed } from "../../../shared/client/stream/feed";
import { directRoute } from "../../../shared/client/stream/routes/route";
import { causeOf } from "../../../shared/client/stream/sources/status-source";
import type { HistoryMessage } from "../../../shared/history/changes";
import { DEFAULT_AGENT_NAMESPACE } from "../../../shared/protocol/endpoint";
import type { CommonOptions } from "./options";
import { PACKAGE_ROOT } from "./package-root";

const LOADING_TIMEOUT_MS = 15_000;
/** The local agent has only just started, and reads the whole cluster over the user's own connection. */
const OBSERVER_TIMEOUT_MS = 120_000;

/** One command's clients for the cluster and the agents. Each is created when it is first used. */
export class ClientFactory {
  readonly #options: CommonOptions;
  #cluster: Cluster | undefined;
  #agents: AgentClient | undefined;
  #feed: StatusFeed | undefined;

  constructor(options: CommonOptions) {
    this.#options = options;
  }

  /** The kubeconfig context, if the cluster has been used. Error messages name it. */
  get context(): string | undefined {
    return this.#cluster?.context;
  }

  get cluster(): Cluster {
    const { kubeconfig, context, as, asUid, asGroup } = this.#options;
    const impersonate = {
      ...(as && { impersonateUser: as }),
      ...(asUid && { impersonateUid: asUid }),
      ...(asGroup && { impersonateGroups: asGroup }),
    };
    this.#cluster ??= new Cluster({ kubeconfig, context, impersonate });
    return this.#cluster;
  }

  get feed(): StatusFeed {
    const { agent } = this.#options;
    this.#feed ??= agent ? new StatusFeed(directRoute(agent)) : this.#connectAgents().feed;
    return this.#feed;
  }

  /** Waits for the first snapshot. Unlike the editor, it fails at the first error and does not retry. */
  connect(): Promise<StatusView> {
    const { feed } = this;
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (feed.view) resolve(feed.view);
        else if ("problem" in feed.health) {
          const hint = causeOf(feed.health) === "no-agent" ? " With --observe, none is needed." : "";
          reject(new Error(`${feed.health.problem}${hint}`));
        }
      };
      feed.onChange(check);
      check();
    });
  }

  /** Also waits a while for a starting agent to fill its caches, because until then findings may be missing. */
  async view(): Promise<StatusView> {
    const first = await this.connect();
    const loaded = (view: StatusView): StatusView | undefined =>
      view.status.agent.loaded ? view : undefined;
    return this.feed
      .until(loaded, AbortSignal.timeout(this.#options.observe ? OBSERVER_TIMEOUT_MS : LOADING_TIMEOUT_MS))
      .catch(() => this.feed.view ?? first);
  }

  /** With `--agent`, a request that is for no object needs the agent's namespace, so it asks the agent for it. */
  async forAction(target: ActionTarget): Promise<ActionClients> {
    const { cluster, feed } = this;
    const { agent, agentNamespace } = this.#options;
    if (!agent) return { cluster, feed, requests: this.#connectAgents().requests };
    const namespace =
      agentNamespace ??
      (target.type === "object" ? DEFAULT_AGENT_NAMESPACE : (await this.connect()).status.agent.namespace);
    return { cluster, feed, requests: new AgentRequests(cluster, namespace) };
  }

  async histories(): Promise<HistoryMessage[]> {
    const { agent } = this.#options;
    if (agent) {
      await this.view();
      return [await askForHistory(directRoute(agent))];
    }
    // An agent that cannot be reached has still left its ledger.
    await this.view().catch(() => {});
    return this.#connectAgents().histories();
  }

  close(): void {
    this.#feed?.stop();
    this.#cluster?.close();
  }

  #connectAgents(): AgentClient {
    const { agentNamespace, namespaces = [], namespace, observe = false } = this.#options;
    this.#agents ??= new AgentClient(this.cluster, {
      agentNamespaces: parseAgentNamespaces(agentNamespace),
      // To judge a mirror, an observer must see its source's namespace too, so -n does not narrow it.
      namespaces: namespaces.length === 0 && namespace && !observe ? [namespace] : namespaces,
      agentProgram: join(PACKAGE_ROOT, "dist/agent.js"),
      observe,
    });
    return this.#agents;
  }
}
