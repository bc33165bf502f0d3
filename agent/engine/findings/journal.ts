import type { Cause, HistoryEntry } from "../../../shared/history/changes";
import { describeRef, isSameObject, type ObjectRef, refOf } from "../../../shared/kube/objects";
import { type Activity, RecentActivity } from "../../../shared/protocol/activity";
import { Emitter } from "../../../shared/util/emitter";
import type { Log } from "../../../shared/util/log";
import { listOf } from "../../../shared/util/text";

const MAX_KEYS = 10;

export type JournalEntry = Omit<Activity, "at" | "keys"> & {
  keys?: readonly string[];
  /** The owner of a pod that is the target. */
  owner?: ObjectRef;
  /** The change that led to it, if the feature knows that better than `causeOf` would. */
  cause?: Cause;
};

/**
 * Records what the agent did and why. Every entry goes to the log, and the latest ones go to the stream. What was
 * really done goes to the history too.
 */
export class Journal {
  readonly recorded = new Emitter<[Activity]>();
  /** For the history. A feature that writes its own log line emits this itself. */
  readonly happened = new Emitter<[Cause, Omit<HistoryEntry, "at">]>();
  readonly recent = new RecentActivity();
  /** Each gives the last change to an object that it follows, traced back to the first source. */
  readonly changeFinders: ((source: ObjectRef) => Cause | undefined)[] = [];
  readonly #log: Log;

  constructor(log: Log) {
    this.#log = log;
  }

  /** Something that the agent did. */
  record(entry: JournalEntry): void {
    this.recordSkipped(entry);
    const { feature, action, source, target, owner, reason } = entry;
    const cause = bounded(entry.cause ?? this.causeOf(entry));
    const isDirect = isSameObject(cause.source, source) || isSameObject(cause.source, target);
    const via = isDirect ? undefined : refOf(source);
    this.happened.emit(cause, { feature, action, object: refOf(target), via, owner, reason });
  }

  /** A change for which the agent chose to do nothing. The history leaves it out, since that would be a write. */
  recordSkipped({ feature, action, source, target, keys, manager, reason }: JournalEntry): void {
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

  causeOf({ source, keys, manager }: Pick<JournalEntry, "source" | "keys" | "manager">): Cause {
    const [found] = this.changeFinders.flatMap((find) => find(source) ?? []);
    return bounded(found ?? { source, keys: keys?.slice(0, MAX_KEYS), writer: manager });
  }
}

/** Features pass their cached objects, of which only the names may be kept. */
function bounded({ source, version, keys, writer }: Cause): Cause {
  return { source: refOf(source), version, keys: keys?.slice(0, MAX_KEYS), writer };
}
