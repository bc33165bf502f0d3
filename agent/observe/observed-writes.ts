import type { Report } from "../../shared/features/common/report";
import { FIELD_MANAGER } from "../../shared/kube/managed-fields";
import { type KubeObject, type ObjectRef, refKey, refOf } from "../../shared/kube/objects";
import type { Rates } from "../../shared/protocol/rates";
import { entryOf } from "../../shared/util/maps";
import { isNewer, type Meta } from "../engine/watch/meta";
import { FieldChangeTracker } from "./field-change-tracker";
import type { HourHistory } from "./history";
import { busiest, type MonotonicClock, SlidingCount } from "./sliding-window";
import { fieldFight, hotLoop, type WriteCondition } from "./write-conditions";

/**
 * A hot loop changes an object in at least this many different seconds of a minute. A short burst does not.
 */
const HOT_SECONDS = 8;
/** In a field fight, a field changes its manager in at least this many different seconds of a minute. */
const FIGHT_SECONDS = 4;
/** A loop or a fight has ended once the object has been quiet for this long. */
const QUIET_AFTER_MS = 20_000;

/** An object's fields are tracked once it has changed in this many different seconds of a minute. */
const BUSY_SECONDS = 2;
const MAX_TRACKERS = 50;
const MAX_FIELDS_IN_A_ROW = 5;

/** Kubernetes itself updates a workload many times as it rolls, and that is no fault. */
const EXPECTED_WRITERS = new Set(["kube-controller-manager", "kubelet", "kube-scheduler", "k3s"]);

type ObservedWritesRow = Rates["observedWrites"][number];

interface ObjectWrites {
  object: ObjectRef;
  version: string;
  byManager: Map<string, SlidingCount>;
  unexpected: SlidingCount;
  lastAt: number;
}

/** Counts other clients' writes to watched objects. A watch shows only those that changed something. */
export class ObservedWrites {
  readonly #byObject = new Map<string, ObjectWrites>();
  readonly #trackers = new Map<string, FieldChangeTracker>();
  readonly #history: HourHistory;
  readonly #now: MonotonicClock;

  constructor(history: HourHistory, now: MonotonicClock = () => performance.now()) {
    this.#history = history;
    this.#now = now;
  }

  record(meta: Meta, object: KubeObject): void {
    const now = this.#now();
    const key = refKey(meta);
    const activity = entryOf(this.#byObject, key, () => ({
      object: refOf(meta),
      version: "",
      byManager: new Map(),
      unexpected: new SlidingCount(),
      lastAt: now,
    }));
    // Two watches with different selectors can both bring one write.
    if (!isNewer(meta.resourceVersion, activity.version)) return;
    activity.version = meta.resourceVersion;

    const guess = meta.writer ?? "an unnamed client";
    const manager = this.#trackers.get(key)?.record(object, guess, now) ?? guess;
    if (manager === FIELD_MANAGER) return;
    this.#history.add("observedWrites");
    entryOf(activity.byManager, manager, () => new SlidingCount()).add(now);
    if (EXPECTED_WRITERS.has(manager)) return;
    activity.unexpected.add(now);
    activity.lastAt = now;

    const isBusy = activity.unexpected.activeSeconds(now) >= BUSY_SECONDS;
    if (isBusy && !this.#trackers.has(key) && this.#makeRoom(activity)) {
      entryOf(this.#trackers, key, () => new FieldChangeTracker()).skip(object);
    }
  }

  /** Notes a version without counting it: one that the agent wrote, or that a list returned. */
  skip(meta: Meta, object: KubeObject | undefined): void {
    this.#trackers.get(refKey(meta))?.skip(object);
  }

  forget(object: ObjectRef): void {
    this.#byObject.delete(refKey(object));
    this.#trackers.delete(refKey(object));
  }

  rates(): ObservedWritesRow[] {
    return busiest([...this.#byObject.values()].flatMap((activity) => this.#rowsOf(activity)));
  }

  /** Drops what has left the window, and returns a report on each object that is in a loop or a fight. */
  review(): Report[] {
    const now = this.#now();
    const reports: Report[] = [];
    for (const activity of this.#byObject.values()) {
      const { object, byManager, lastAt } = activity;
      for (const [manager, writes] of byManager) if (writes.count(now) === 0) byManager.delete(manager);
      if (byManager.size === 0) this.forget(object);
      const condition = now - lastAt < QUIET_AFTER_MS ? this.#conditionOf(activity) : undefined;
      if (condition) reports.push({ object, ...condition });
    }
    return reports;
  }

  /**
   * Frees a tracker if the candidate is much busier, so that briefly busy objects cannot crowd out a hot
   * loop.
   */
  #makeRoom(candidate: ObjectWrites): boolean {
    if (this.#trackers.size < MAX_TRACKERS) return true;
    const activeSeconds = (activity?: ObjectWrites): number =>
      activity?.unexpected.activeSeconds(this.#now()) ?? 0;
    const quieter = [...this.#trackers.keys()].find(
      (key) => 2 * activeSeconds(this.#byObject.get(key)) < activeSeconds(candidate),
    );
    return quieter !== undefined && this.#trackers.delete(quieter);
  }

  #rowsOf({ object, byManager }: ObjectWrites): ObservedWritesRow[] {
    const tracker = this.#trackers.get(refKey(object));
    const busyFields = tracker?.fields(this.#now()) ?? [];
    const rows = Array.from(byManager, ([manager, writes]): ObservedWritesRow => {
      const row = { object, manager, recent: writes.count(this.#now()) };
      const own = busyFields.filter(({ managers }) => managers.includes(manager));
      if (!tracker || own.length === 0) return row;
      const fields = own.slice(0, MAX_FIELDS_IN_A_ROW).map(({ path }) => path);
      return { ...row, fields, onlyTimestamps: tracker.changesOnlyTimestamps(manager) };
    });
    return rows.filter(({ recent }) => recent > 0);
  }

  #conditionOf(activity: ObjectWrites): WriteCondition | undefined {
    const now = this.#now();
    const fields = this.#trackers.get(refKey(activity.object))?.fields(now) ?? [];
    const contested = fields.filter(({ takeovers }) => takeovers >= FIGHT_SECONDS);
    if (contested.length > 0) return fieldFight(contested, fields);
    if (activity.unexpected.activeSeconds(now) < HOT_SECONDS) return undefined;

    const rows = busiest(this.#rowsOf(activity)).filter(({ manager }) => !EXPECTED_WRITERS.has(manager));
    // Someone who edited the object once meanwhile is no part of the loop.
    const repeated = rows.filter(({ recent }) => recent > 1);
    return hotLoop(repeated.length > 0 ? repeated : rows, fields);
  }
}
