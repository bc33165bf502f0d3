import * as v from "valibot";
import type { Lint } from "../../../shared/features/common/lint";
import type { ParsedSpec } from "../../../shared/features/trigger/fields/spec-field";
import type { TypeName } from "../../../shared/kube/api/discovery";
import type { Engine } from "../../engine/engine";
import type { Cache, Projection } from "../../engine/watch/cache";
import type { Meta } from "../../engine/watch/meta";
import type { SpecMemory } from "../shares/spec-memory";

const StoredCondition = v.object({
  type: v.string(),
  status: v.string(),
  reason: v.optional(v.string()),
  message: v.optional(v.string()),
  lastTransitionTime: v.nullish(v.string()),
});
export type StoredCondition = v.InferOutput<typeof StoredCondition>;

const StoredStatus = v.fallback(v.object({ conditions: v.array(StoredCondition) }), { conditions: [] });

export type ArgoMeta = Meta & { namespace: string };

/** What the cache keeps of a Sensor or an EventSource. */
export interface ArgoObject<Spec> {
  meta: ArgoMeta;
  /** Undefined if a lint is an error. */
  spec: Spec | undefined;
  lints: Lint[];
  generation: number | undefined;
  createdAt: number;
  finalizers: readonly string[];
  conditions: StoredCondition[];
}

const OVER_SHARE: Lint = {
  path: ["spec"],
  severity: "error",
  code: "TooLarge",
  message:
    "The Sensors and EventSources of this namespace have used up its share of the agent's memory. Delete some or make them smaller, and then resync this one.",
};

/** Watches Sensors or EventSources. One that does not fit in its namespace's share is not read. */
export function watchArgoObjects<Spec>(
  { watches }: Engine,
  type: TypeName,
  read: (manifest: unknown) => ParsedSpec<Spec>,
  specs: SpecMemory,
): Cache<ArgoObject<Spec>> {
  const project = projectArgoObject(read, specs);
  const cache = watches.cache({ type, project });
  cache.changed.listen(({ meta, after }) => after || specs.release(meta));
  return cache;
}

function projectArgoObject<Spec>(
  read: (manifest: unknown) => ParsedSpec<Spec>,
  specs: SpecMemory,
): Projection<ArgoObject<Spec>> {
  return (object, meta) => ({
    ...(specs.hold(meta, JSON.stringify(object.spec ?? null).length)
      ? read(object)
      : { spec: undefined, lints: [OVER_SHARE] }),
    meta: { ...meta, namespace: meta.namespace ?? "" },
    generation: object.metadata.generation,
    createdAt: Date.parse(object.metadata.creationTimestamp ?? ""),
    finalizers: object.metadata.finalizers ?? [],
    conditions: v.parse(StoredStatus, object.status).conditions,
  });
}
