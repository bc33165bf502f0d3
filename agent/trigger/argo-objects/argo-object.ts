import * as v from "valibot";
import type { Lint } from "../../../shared/features/common/lint";
import type { ParsedSpec } from "../../../shared/features/trigger/fields/spec-field";
import type { Projection } from "../../engine/watch/cache";
import type { Meta } from "../../engine/watch/meta";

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

export function projectArgoObject<Spec>(
  read: (manifest: unknown) => ParsedSpec<Spec>,
): Projection<ArgoObject<Spec>> {
  return (object, meta) => ({
    ...read(object),
    meta: { ...meta, namespace: meta.namespace ?? "" },
    generation: object.metadata.generation,
    createdAt: Date.parse(object.metadata.creationTimestamp ?? ""),
    finalizers: object.metadata.finalizers ?? [],
    conditions: v.parse(StoredStatus, object.status).conditions,
  });
}
