import { type DryRunCluster, type ObjectWrite, raceOf } from "../features/trigger/interfaces/cluster";
import { ApiError } from "../kube/errors";
import type { KubeObject, ObjectRef } from "../kube/objects";
import { pathOf } from "../kube/resources";
import { CLIENT_NAME, type Cluster, REQUEST_TIMEOUT_MS } from "./cluster/cluster";
import { describeFailure } from "./cluster/failures";

const METHODS = { create: "POST", update: "PUT", patch: "PATCH", delete: "DELETE" } as const;

/** Has the API server check a trigger's writes, with the user's own credentials, and store none. */
export class ServerDryRun implements DryRunCluster {
  readonly #cluster: Cluster;
  readonly #options: { timeoutMs: number; signal: AbortSignal };

  constructor(cluster: Cluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#options = { timeoutMs: REQUEST_TIMEOUT_MS, signal };
  }

  async isNamespaced(type: { apiVersion: string; kind: string }): Promise<boolean> {
    return (await this.#cluster.discovery.resolve(type)).namespaced;
  }

  async get(object: ObjectRef): Promise<KubeObject | undefined> {
    const { client, discovery } = this.#cluster;
    return client.get({ ...object, ...this.#options, resource: await discovery.resolve(object) });
  }

  async requestLine({ verb, target, patchType }: ObjectWrite): Promise<string> {
    const resource = await this.#cluster.discovery.resolve(target);
    const path = pathOf({
      resource,
      namespace: target.namespace,
      name: verb === "create" ? undefined : target.name,
    });
    return `${METHODS[verb]} ${path}${patchType ? ` (${patchType})` : ""}`;
  }

  async write({ verb, target, body, patchType, query }: ObjectWrite): ReturnType<DryRunCluster["write"]> {
    const { client, discovery } = this.#cluster;
    try {
      return await client.write({
        ...this.#options,
        verb,
        patchType,
        resource: await discovery.resolve(target),
        namespace: target.namespace,
        name: verb === "create" ? undefined : target.name,
        // A delete that has a body takes its options from there alone.
        body: verb === "delete" ? { dryRun: ["All"] } : body,
        query: { ...query, dryRun: "All", fieldManager: verb === "delete" ? undefined : CLIENT_NAME },
      });
    } catch (error) {
      const race = raceOf(verb, error);
      if (race) return race;
      // The API server's error for an invalid patch quotes the whole patched object, which holds the Secret's values.
      if (error instanceof ApiError && target.kind === "Secret")
        error.message = error.message.replace(/"\{.*/s, "…");
      throw error;
    }
  }

  explain(error: unknown): string {
    this.#options.signal.throwIfAborted();
    return describeFailure(error, this.#cluster.context);
  }
}
