import * as v from "valibot";
import { ObjectRef } from "../kube/objects";

const counts = {
  /** Within the window. */
  recent: v.number(),
  /** Since the agent started. */
  total: v.number(),
};

/** The HTTP status, or 0 where no answer came. */
const status = v.number();

/** Counts for each step of the last hour, oldest first. The lists are of one length. */
const History = v.object({
  stepSeconds: v.number(),
  /** When the last step ended. */
  endsAt: v.string(),
  reads: v.array(v.number()),
  writes: v.array(v.number()),
  /** Lease renewals and requests made as a ServiceAccount, which `reads` and `writes` leave out. */
  apart: v.array(v.number()),
  observedWrites: v.array(v.number()),
});
export type History = v.InferOutput<typeof History>;

/** Stands for the field manager of an observed write, where the object does not show who wrote. */
export const UNKNOWN_WRITER = "unknown";

export const Rates = v.object({
  /** The span that `recent` covers: a minute, or less just after the start. */
  windowSeconds: v.number(),
  /** The agent's own requests, counted exactly. `identity` is the ServiceAccount that it acted as. */
  requests: v.array(
    v.object({
      verb: v.string(),
      resource: v.string(),
      identity: v.optional(v.string()),
      ...counts,
      statuses: v.optional(v.array(v.object({ status, ...counts }))),
    }),
  ),
  /** The objects that caused the most of those requests within the window. */
  causes: v.array(
    v.object({
      object: ObjectRef,
      recent: v.number(),
      requests: v.optional(
        v.array(v.object({ verb: v.string(), resource: v.string(), status, recent: v.number() })),
      ),
    }),
  ),
  /** Other clients' busiest objects. A watch shows only the writes that changed something. */
  observedWrites: v.array(
    v.object({
      object: ObjectRef,
      manager: v.string(),
      recent: v.number(),
      /** The fields that this manager changed most. They are known only of an object that is busy. */
      fields: v.optional(v.array(v.string())),
      onlyTimestamps: v.optional(v.boolean()),
    }),
  ),
  history: v.optional(History),
});
export type Rates = v.InferOutput<typeof Rates>;

export const NO_RATES: Rates = { windowSeconds: 0, requests: [], causes: [], observedWrites: [] };

/** `post` and `put` are for non-resource URLs. `connect`, as for `kubectl logs`, does not count as a write. */
const WRITE_VERBS = new Set(["create", "update", "patch", "delete", "deletecollection", "post", "put"]);

export function isWriteVerb(verb: string): boolean {
  return WRITE_VERBS.has(verb);
}

/**
 * Lease renewals and requests made as a ServiceAccount. They are opt-in, and do not count as traffic at rest.
 */
export function isShownApart({ resource, identity }: { resource: string; identity?: string }): boolean {
  return identity !== undefined || resource === "leases.coordination.k8s.io";
}
