import { describeRef, refOf } from "../../../shared/kube/objects";
import { type Activity, RecentActivity } from "../../../shared/protocol/activity";
import { Emitter } from "../../../shared/util/emitter";
import type { Log } from "../../../shared/util/log";
import { listOf } from "../../../shared/util/text";

const MAX_KEYS = 10;

/** Records what the agent did and why. Every entry goes to the log, and the latest ones go to the stream. */
export class Journal {
  readonly recorded = new Emitter<[Activity]>();
  readonly recent = new RecentActivity();
  readonly #log: Log;

  constructor(log: Log) {
    this.#log = log;
  }

  record({
    feature,
    action,
    source,
    target,
    keys,
    manager,
    reason,
  }: Omit<Activity, "at" | "keys"> & { keys?: readonly string[] }): void {
    this.#log.info(action, {
      source: describeRef(source),
      keys: keys && listOf(keys, MAX_KEYS),
      manager,
      target: describeRef(target),
      reason,
    });
    const activity = {
      at: new Date().toISOString(),
      feature,
      action,
      source: refOf(source),
      target: refOf(target),
      keys: keys?.slice(0, MAX_KEYS),
      manager,
      reason,
    };
    this.recent.add(activity);
    this.recorded.emit(activity);
  }
}
