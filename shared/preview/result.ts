import type { ObjectRef } from "../kube/objects";

/** A field that applying would change. It holds no value, since any value may be secret. */
export interface FieldChange {
  /** `data.password`, or `spec.template.spec.containers[app].image` */
  field: string;
  change: "added" | "changed" | "removed";
}

/** What applying does to one object, before the agent reacts. */
export interface Change {
  change: "create" | "update" | "delete";
  object: ObjectRef;
  /** Empty unless it is an update. */
  fields: FieldChange[];
  /** Its pod template changes, so Kubernetes replaces its pods. */
  rollsOut?: true;
}

/** In the order in which they are shown: what cannot be undone, and what is easily missed, come first. */
export const EFFECTS = [
  "delete-mirror",
  "stays-stale",
  "evict",
  "restart",
  "update-mirror",
  "create-mirror",
] as const;

/** What follows from the changes. */
export interface Effect {
  effect: (typeof EFFECTS)[number];
  object: ObjectRef;
  /** The source of a mirror, the config of a workload, or the object itself if its own spec is the cause. */
  cause: ObjectRef;
  /** The code of the rule that decided it. */
  reason: string;
  /** The keys in which a mirror is updated. */
  keys?: string[];
  /** The pods that are evicted, or that stay behind their owner's spec. Absent without a cluster. */
  pods?: string[];
  message: string;
}

export interface Preview {
  changes: Change[];
  effects: Effect[];
  /** False if something could not be read, so that effects may be missing. A note says what. */
  complete: boolean;
  /** What was assumed, and what was left out. */
  notes: string[];
}
