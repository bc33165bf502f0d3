import type { Cluster } from "../../shared/client/cluster/cluster";
import type { ConfigWatch } from "../../shared/client/cluster/config-watch";
import type { KubeObject } from "../../shared/kube/objects";
import type { ConfigQuery } from "../../shared/render/builds";
import type { Capabilities } from "../../shared/render/helm";

/** What builds read from clusters. A watch keeps each answer current for as long as builds ask for it. */
export class ClusterInputs {
  readonly #watches = new Map<string, { cluster: Cluster; watch: ConfigWatch; round: number }>();
  readonly #capabilities = new WeakMap<Cluster, Promise<Capabilities>>();
  readonly #onChange: () => void;
  #round = 0;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** `namespaces` are tried if the user may not list in all. */
  async list(cluster: Cluster, query: ConfigQuery, namespaces: readonly string[]): Promise<KubeObject[]> {
    const all = this.#watched(cluster, query);
    if (query.namespace) return all;
    return all.catch(async () => {
      const own = namespaces.length > 0 ? namespaces : [cluster.namespace];
      return (
        await Promise.all(own.map((namespace) => this.#watched(cluster, { ...query, namespace })))
      ).flat();
    });
  }

  async capabilities(cluster: Cluster): Promise<Capabilities> {
    const { readCapabilities } = await import("../../shared/client/cluster/capabilities");
    const reading = this.#capabilities.get(cluster) ?? readCapabilities(cluster);
    this.#capabilities.set(cluster, reading);
    reading.catch(() => this.#capabilities.delete(cluster));
    return reading;
  }

  /** Runs a round of builds, and then stops the watches that neither it nor a later one has asked for. */
  async during(builds: () => Promise<unknown>): Promise<void> {
    const round = ++this.#round;
    await builds();
    for (const [key, entry] of round === this.#round ? this.#watches : []) {
      if (entry.round === round) continue;
      entry.watch.stop();
      this.#watches.delete(key);
    }
  }

  dispose(): void {
    for (const { watch } of this.#watches.values()) watch.stop();
  }

  async #watched(cluster: Cluster, query: ConfigQuery): Promise<KubeObject[]> {
    // This pulls in the Kubernetes library, which activation must not wait for.
    const { ConfigWatch } = await import("../../shared/client/cluster/config-watch");
    const key = JSON.stringify([cluster.context, query]);
    const known = this.#watches.get(key);
    if (known?.cluster !== cluster) known?.watch.stop();
    const watch = known?.cluster === cluster ? known.watch : new ConfigWatch(cluster, query, this.#onChange);
    this.#watches.set(key, { cluster, watch, round: this.#round });
    return watch.objects;
  }
}
