import type { Cluster } from "../../shared/client/cluster/cluster";
import type { LiveObject, LiveState } from "../../shared/client/cluster/live-object";
import { type ObjectRef, refKey } from "../../shared/kube/objects";

export interface ClusterObjectRef {
  cluster: Cluster;
  object: ObjectRef;
}

/** Watches the live objects of the visible manifests. */
export class LiveObjects {
  readonly #followed = new Map<string, { cluster: Cluster; live: LiveObject }>();
  readonly #onChange: () => void;
  #wanted: readonly ClusterObjectRef[] = [];

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  stateOf(wanted: ClusterObjectRef): LiveState | undefined {
    const followed = this.#followed.get(keyOf(wanted));
    return followed?.cluster === wanted.cluster ? followed.live.state : undefined;
  }

  /** Watches these objects, and stops watching all others. */
  async follow(wanted: readonly ClusterObjectRef[]): Promise<void> {
    this.#wanted = wanted;
    const clusters = new Map(wanted.map((one) => [keyOf(one), one.cluster]));
    for (const [key, { cluster, live }] of this.#followed) {
      if (clusters.get(key) === cluster) continue;
      live.stop();
      this.#followed.delete(key);
    }
    if (wanted.length === 0) return;

    // This pulls in the Kubernetes library, which activation must not wait for.
    const { LiveObject } = await import("../../shared/client/cluster/live-object");
    for (const one of this.#wanted === wanted ? wanted : []) {
      const { cluster, object } = one;
      if (!this.#followed.has(keyOf(one)))
        this.#followed.set(keyOf(one), { cluster, live: new LiveObject(cluster, object, this.#onChange) });
    }
  }

  /** Reads again those that no watch keeps current. */
  refresh(): void {
    for (const { live } of this.#followed.values()) live.refresh();
  }
}

function keyOf({ cluster, object }: ClusterObjectRef): string {
  return JSON.stringify([cluster.context, object.apiVersion, refKey(object)]);
}
