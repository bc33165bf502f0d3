// This module pulls in the Kubernetes and WebSocket libraries, so it is imported only on connect.

import { AgentClient, type AgentClientOptions } from "../../shared/client/agent-client";
import { Cluster } from "../../shared/client/cluster/cluster";
import { parseAgentNamespaces, parseNamespaces } from "../../shared/client/cluster/namespaces";
import type { Requests } from "../../shared/client/requests";
import type { StatusFeed } from "../../shared/client/stream/feed";

export { readKubeConfig } from "../../shared/kube/login/kubeconfig";
export { Cluster };

export type SessionOptions = Omit<AgentClientOptions, "agentNamespaces">;

/** One context, from connect to disconnect. A command holds on to it, so it writes where it said it would. */
export class Session {
  readonly context: string;
  readonly feed: StatusFeed;
  readonly requests: Requests;
  readonly cluster: Cluster;
  readonly #contact: AgentClient;
  #isClosed = false;

  /** `agentNamespace` may be a comma-separated list. Throws if a name cannot be a namespace's. */
  constructor(cluster: Cluster, agentNamespace: string, options: SessionOptions = {}) {
    this.cluster = cluster;
    this.context = cluster.context;
    this.#contact = new AgentClient(cluster, {
      ...options,
      agentNamespaces: parseAgentNamespaces(agentNamespace),
      namespaces: parseNamespaces(options.namespaces ?? []),
    });
    this.feed = this.#contact.feed;
    this.requests = this.#contact.requests;
  }

  get isObserving(): boolean {
    return this.#contact.isObserving;
  }

  /** From now on `feed` and `requests` are those of an agent on this machine, which reads Secrets onto it. */
  observe(): void {
    this.#contact.observe();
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
