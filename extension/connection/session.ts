// This module pulls in the Kubernetes and WebSocket libraries, so it is imported only on connect.

import { AgentClient, type AgentClientOptions } from "../../shared/client/agent-client";
import { Cluster } from "../../shared/client/cluster/cluster";
import { parseAgentNamespaces, parseNamespaces } from "../../shared/client/cluster/namespaces";
import type { AgentRequests } from "../../shared/client/requests";
import type { StatusFeed } from "../../shared/client/stream/feed";

export { readKubeConfig } from "../../shared/kube/login/kubeconfig";
export { Cluster };

export type SessionOptions = Omit<AgentClientOptions, "agentNamespaces">;

/**
 * The connection to one context, from connect to disconnect. A command keeps its session, so that it writes
 * to the context that its dialog named even if the active editor changes.
 */
export class ClusterSession {
  readonly context: string;
  readonly feed: StatusFeed;
  readonly requests: AgentRequests;
  readonly cluster: Cluster;
  readonly #client: AgentClient;
  #isClosed = false;

  /** `agentNamespace` may be a comma-separated list. Throws if a name cannot be a namespace's. */
  constructor(cluster: Cluster, agentNamespace: string, options: SessionOptions = {}) {
    this.cluster = cluster;
    this.context = cluster.context;
    this.#client = new AgentClient(cluster, {
      ...options,
      agentNamespaces: parseAgentNamespaces(agentNamespace),
      namespaces: parseNamespaces(options.namespaces ?? []),
    });
    this.feed = this.#client.feed;
    this.requests = this.#client.requests;
  }

  get isObserving(): boolean {
    return this.#client.isObserving;
  }

  /** Switches `feed` and `requests` to an agent on this machine, which reads the cluster's Secrets into memory. */
  observe(): void {
    this.#client.observe();
  }

  histories(): ReturnType<AgentClient["histories"]> {
    return this.#client.histories();
  }

  /** Whether the user ended it, as opposed to a failed login. */
  get isClosed(): boolean {
    return this.#isClosed;
  }

  close(): void {
    this.#isClosed = true;
    this.feed.stop();
    this.cluster.close();
  }
}
