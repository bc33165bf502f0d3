import * as v from "valibot";
import { type KubeObject, ObjectRef } from "../../kube/objects";
import type { Resource } from "../../kube/resources";
import { AGENT_POD_SELECTOR, INSTALL_RECORD, OTHER_AGENTS } from "../../protocol/endpoint";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";
import { undefinedIfForbidden } from "./failures";
import { parseNamespaces } from "./namespaces";

const PODS: Resource = { apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true };
export const CONFIG_MAPS: Resource = {
  apiVersion: "v1",
  kind: "ConfigMap",
  plural: "configmaps",
  namespaced: true,
};
const BINDINGS: Resource = {
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRoleBinding",
  plural: "clusterrolebindings",
  namespaced: false,
};
const TRIGGERS_SELECTOR = `${AGENT_POD_SELECTOR},app.kubernetes.io/component=triggers`;

const OtherAgents = v.pipe(v.string(), v.parseJson(), v.array(v.string()));
const InstallRecord = v.object({ objects: v.pipe(v.string(), v.parseJson(), v.array(ObjectRef)) });

export function listAgentPods(
  { client }: Cluster,
  namespace: string,
  signal?: AbortSignal,
): Promise<KubeObject[]> {
  const query = { labelSelector: AGENT_POD_SELECTOR };
  return client.listAll({ resource: PODS, namespace, query, signal, timeoutMs: REQUEST_TIMEOUT_MS });
}

/**
 * The agents that the user named, and those that were installed with them. It trusts only objects in a named
 * namespace or at cluster scope. It never searches for pods by label, because any tenant can set a label.
 */
export class Installation {
  readonly #cluster: Cluster;
  /** The other agents' namespaces, by the named namespace that leads to them. */
  readonly #others: Map<string, readonly string[]>;

  constructor(cluster: Cluster, named: readonly string[]) {
    this.#cluster = cluster;
    this.#others = new Map(named.map((namespace) => [namespace, []]));
  }

  /** The agents' namespaces as far as they are known now, the named ones first. */
  get namespaces(): string[] {
    return [...new Set([...this.#others.keys(), ...[...this.#others.values()].flat()])];
  }

  /** Reads the agents' namespaces from the cluster. It needs no running agent. */
  async find(): Promise<string[]> {
    const updates = [...this.#others.keys()].map(async (namespace) => {
      const pods = await listAgentPods(this.#cluster, namespace).catch(undefinedIfForbidden);
      await this.update(namespace, pods ?? []);
    });
    await Promise.all(updates);
    return this.namespaces;
  }

  /** Takes a new list of one agent's pods. If the user may read nothing that tells, the last answer stays. */
  async update(namespace: string, pods: readonly KubeObject[], signal?: AbortSignal): Promise<void> {
    if (!this.#others.has(namespace)) return;
    // The pods of release 0.1.0 do not name the other agents, and an agent that is down may have no pod.
    const others =
      namedByPods(pods) ??
      (await this.#inRecord(namespace, signal)) ??
      (await this.#inBindings(namespace, signal));
    if (others) this.#others.set(namespace, parseNamespaces(others));
  }

  async #inRecord(namespace: string, signal?: AbortSignal): Promise<string[] | undefined> {
    const configMap = await this.#cluster.client
      .get({ resource: CONFIG_MAPS, namespace, name: INSTALL_RECORD, signal, timeoutMs: REQUEST_TIMEOUT_MS })
      .catch(undefinedIfForbidden);
    const record = v.safeParse(InstallRecord, configMap?.data);
    if (!record.success) return undefined;
    return record.output.objects.flatMap((ref) => (ref.kind === "Deployment" && ref.namespace) || []);
  }

  /** The chart names each agent's ClusterRoleBinding `undrift:NAMESPACE`. */
  async #inBindings(namespace: string, signal?: AbortSignal): Promise<string[] | undefined> {
    const query = { labelSelector: TRIGGERS_SELECTOR };
    const bindings = await this.#cluster.client
      .listAll({ resource: BINDINGS, query, signal, timeoutMs: REQUEST_TIMEOUT_MS })
      .catch(undefinedIfForbidden);
    return bindings?.flatMap(({ metadata: { name, annotations } }) => {
      const other = name.replace(/^undrift:/, "");
      const release = annotations?.["meta.helm.sh/release-namespace"];
      // Manifests that were applied without Helm name no release, so only the chart's default is recognized.
      const belongs = release
        ? release === namespace
        : other === `${namespace.replace(/-system$/, "")}-triggers`;
      return belongs ? other : [];
    });
  }
}

function namedByPods(pods: readonly KubeObject[]): string[] | undefined {
  const lists = pods
    .map(({ metadata }) => v.safeParse(OtherAgents, metadata.annotations?.[OTHER_AGENTS]))
    .flatMap((result) => (result.success ? [result.output] : []));
  return lists.length > 0 ? lists.flat() : undefined;
}
