import type { ConfigSource } from "../../../shared/features/reload/model/source";
import type { ObjectRef } from "../../../shared/kube/objects";
import type { Cache, View } from "../../engine/watch/cache";
import type { Origin } from "../../engine/watch/store";

export interface SourceChange {
  meta: ObjectRef;
  before: ConfigSource | undefined;
  after: ConfigSource | undefined;
  origin: Origin;
}

/** The sources of one kind. */
export interface SourceStore {
  readonly caches: readonly (View & Pick<Cache<unknown>, "blindSpot">)[];
  readonly changed: { listen(listener: (change: SourceChange) => void): unknown };
  get(object: { namespace?: string; name: string }): ConfigSource | undefined;
  namesIn(namespace: string): string[];
}
