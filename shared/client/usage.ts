import type { ObjectType, TypedObject } from "../preview/objects";
import type { ListQuery, ObjectReader } from "../preview/reader";
import { agentsIn } from "../preview/settings";
import type { AgentStatus } from "../protocol/status";
import { type Consumer, consumersAmong, POD, REPLICA_SETS, WORKLOADS } from "../usage/consumers";
import { type UnmanagedWorkload, unmanagedAmong } from "../usage/unmanaged";
import { listOf } from "../util/text";
import type { Cluster } from "./cluster/cluster";
import { clusterReader } from "./cluster/object-reader";

// Which pods use which config. It is read on demand with the user's own rights, so the agent pays nothing for it.

const SOURCES: readonly ObjectType[] = ["ConfigMap", "Secret"].map((kind) => ({ apiVersion: "v1", kind }));
const NOT_FINISHED = { fieldSelector: "status.phase!=Succeeded,status.phase!=Failed" };

export interface UnmanagedReport {
  workloads: UnmanagedWorkload[];
  /** How many workloads with running pods were looked at. */
  checked: number;
  /** What was not checked, and why. */
  notices: string[];
}

/** Lists kinds in one namespace or in all, and remembers those that the user may not list. */
class KindLister {
  readonly forbidden: string[] = [];
  readonly #reader: ObjectReader;
  readonly #namespace: string | undefined;

  constructor(cluster: Cluster, namespace: string | undefined) {
    this.#reader = clusterReader(cluster);
    this.#namespace = namespace;
  }

  async list(types: readonly ObjectType[], query: ListQuery = {}): Promise<TypedObject[]> {
    const lists = types.map(async (type) => {
      const objects = await this.#reader.list(type, { ...query, namespace: this.#namespace });
      if (!objects) this.forbidden.push(type.kind);
      return objects ?? [];
    });
    return (await Promise.all(lists)).flat();
  }

  async consumers(): Promise<Consumer[]> {
    const lists = [
      this.list([POD], NOT_FINISHED),
      this.list(REPLICA_SETS, { metadataOnly: true }),
      this.list(WORKLOADS),
    ];
    return consumersAmong((await Promise.all(lists)).flat());
  }

  get notices(): string[] {
    if (this.forbidden.length === 0) return [];
    const kinds = listOf(this.forbidden.toSorted(), this.forbidden.length);
    return [
      `You may not list ${kinds} in ${this.#namespace ?? "all namespaces"}, so some workloads may be missing.`,
    ];
  }
}

export async function readConsumers(
  cluster: Cluster,
  namespace: string | undefined,
): Promise<{ consumers: Consumer[]; notices: string[] }> {
  const lister = new KindLister(cluster, namespace);
  return { consumers: await lister.consumers(), notices: lister.notices };
}

/** Of a Secret it reads only the metadata. Throws if the user may not list pods, since nothing can be said then. */
export async function findUnmanaged(
  cluster: Cluster,
  status: AgentStatus,
  namespace: string | undefined,
): Promise<UnmanagedReport> {
  const lister = new KindLister(cluster, namespace);
  const [consumers, sources] = await Promise.all([
    lister.consumers(),
    lister.list(SOURCES, { metadataOnly: true }),
  ]);
  if (lister.forbidden.includes(POD.kind)) {
    const remedy = namespace ? "" : " Name one namespace.";
    throw new Error(
      `You may not list pods in ${namespace ?? "all namespaces"} of ${cluster.context}.${remedy}`,
    );
  }
  const isWhole = status.agent.loaded && !status.agent.fromEvents;
  return {
    workloads: unmanagedAmong(consumers, sources, agentsIn(status)),
    checked: consumers.filter(({ pods }) => pods.length > 0).length,
    notices: [
      ...lister.notices,
      ...(isWhole
        ? []
        : ["Not all of the agent's findings are known, so workloads with a reload annotation are left out."]),
    ],
  };
}
