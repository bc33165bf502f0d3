import type { LiveState } from "../../shared/client/cluster/live-object";
import { isScaledByOthers } from "../../shared/manifests/diff/applied";
import type { Manifest, RawObject } from "../../shared/manifests/parse/manifest";
import { valueAt } from "../../shared/util/values";

const REPLICAS = ["spec", "replicas"];

/** Remembers each manifest's replicas, since a cluster forgets what was applied once something has scaled it. */
export class ReplicasHistory {
  readonly #earlier = new Map<string, RawObject>();

  earlierOf(
    file: string,
    { value, writtenRef, isValid }: Manifest,
    live: LiveState | undefined,
  ): RawObject | undefined {
    const replicas = valueAt(value, REPLICAS);
    if (!isValid || replicas === undefined) return undefined;
    const key = JSON.stringify([file, writtenRef]);
    const isApplied =
      live?.is === "present" && !isScaledByOthers(live.object) && valueAt(live.object, REPLICAS) === replicas;
    if (isApplied || !this.#earlier.has(key)) this.#earlier.set(key, { spec: { replicas } });
    return this.#earlier.get(key);
  }
}
