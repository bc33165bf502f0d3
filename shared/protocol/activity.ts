import * as v from "valibot";
import { ObjectRef } from "../kube/objects";
import { pushFairly } from "../util/fair-list";

/** Something that the agent did, or a change for which it chose to do nothing. */
export const Activity = v.object({
  at: v.string(),
  feature: v.string(),
  /** The message of its log line: `reloaded`, `not reloaded`, `mirror updated`, `evicted`. */
  action: v.string(),
  target: ObjectRef,
  /** The object whose change led to it. */
  source: ObjectRef,
  /** The names of the keys or fields that changed. */
  keys: v.optional(v.array(v.string())),
  /** The field manager that changed the source. */
  manager: v.optional(v.string()),
  reason: v.optional(v.string()),
});
export type Activity = v.InferOutput<typeof Activity>;

const KEPT_PER_FEATURE = 300;

/**
 * The latest activity. Each feature has its own limit, so that many mirror updates do not push out a restart.
 */
export class RecentActivity {
  readonly #byFeature = new Map<string, Activity[]>();

  add(activity: Activity): void {
    const kept = this.#byFeature.get(activity.feature) ?? [];
    this.#byFeature.set(activity.feature, kept);
    pushFairly(kept, activity, KEPT_PER_FEATURE, ({ source }) => source.namespace);
  }

  /** Oldest first. */
  all(): Activity[] {
    return [...this.#byFeature.values()].flat().sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  }

  take(): Activity[] {
    const all = this.all();
    this.#byFeature.clear();
    return all;
  }
}
