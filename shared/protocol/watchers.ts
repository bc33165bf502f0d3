import * as v from "valibot";

export const WATCHER_STATES = ["listing", "live", "stale", "failing", "forbidden", "not-installed"] as const;
export type WatcherState = (typeof WATCHER_STATES)[number];

/** The `resource` of the placeholder that a client shows in place of an unreachable agent's watchers. */
export const WHOLE_AGENT = "agent";

export const WatcherStatus = v.object({
  id: v.string(),
  /** As kubectl spells it: `secrets`, `deployments.apps`. */
  resource: v.string(),
  /** Absent for a watch of the whole cluster. */
  namespace: v.optional(v.string()),
  selector: v.optional(v.string()),
  /** The ServiceAccount that it watches as. Absent for the agent's own. */
  identity: v.optional(v.string()),
  /** The namespace of its agent. A client sets it where it shows several. */
  agent: v.optional(v.string()),
  /** An unknown state from a newer agent is read as `stale`. */
  state: v.fallback(v.picklist(WATCHER_STATES), "stale"),
  /** Why it is not live. */
  message: v.optional(v.string()),
  since: v.string(),
  /** When its view was last known to be current. */
  currentAt: v.optional(v.string()),
  objects: v.number(),
  lists: v.number(),
  reconnects: v.number(),
  /** Newest first. */
  recentReconnects: v.array(v.object({ at: v.string(), cause: v.string() })),
});
export type WatcherStatus = v.InferOutput<typeof WatcherStatus>;

/** Whether the watcher's view may be behind the cluster. */
export function mayBeBehind(watcher: Pick<WatcherStatus, "state">): boolean {
  return watcher.state === "stale" || watcher.state === "failing" || watcher.state === "forbidden";
}
