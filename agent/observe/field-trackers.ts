import { type KubeObject, type ObjectRef, refKey } from "../../shared/kube/objects";
import { UNKNOWN_WRITER } from "../../shared/protocol/rates";
import { FieldChangeTracker } from "./field-change-tracker";
import type { MonotonicClock } from "./sliding-window";

const MAX_TRACKERS = 50;
/** How many fields of one namespace are compared in a second. Each costs a keyed digest. */
const MAX_FIELDS_PER_SECOND = 5000;

/** Shares the trackers of fields, and the time that they take, between namespaces. */
export class FieldTrackers {
  readonly #entries = new Map<string, { object: ObjectRef; tracker: FieldChangeTracker }>();
  /** How many fields each namespace has had compared in `#second`. */
  readonly #spent = new Map<string | undefined, number>();
  readonly #now: MonotonicClock;
  readonly #activityOf: (object: ObjectRef) => number;
  #second = 0;

  /** `activityOf` says how busy an object is. */
  constructor(now: MonotonicClock, activityOf: (object: ObjectRef) => number) {
    this.#now = now;
    this.#activityOf = activityOf;
  }

  get(object: ObjectRef): FieldChangeTracker | undefined {
    return this.#entries.get(refKey(object))?.tracker;
  }

  /** Begins to track an object from this version, if it can have a tracker. */
  track(object: ObjectRef, version: KubeObject): void {
    if (this.get(object) || !this.#makeRoom(object)) return;
    this.#entries.set(refKey(object), { object, tracker: new FieldChangeTracker() });
    this.skip(object, version);
  }

  /** Records a version if the object is tracked, and returns who wrote it. */
  record(object: ObjectRef, version: KubeObject, writer: string | undefined): string {
    const found = this.#compare(object, (tracker) => tracker.record(version, writer, this.#now()));
    return found ?? writer ?? UNKNOWN_WRITER;
  }

  skip(object: ObjectRef, version: KubeObject | undefined): void {
    if (version) this.#compare(object, (tracker) => tracker.skip(version));
    else this.get(object)?.skip(undefined);
  }

  forget(object: ObjectRef): void {
    this.#entries.delete(refKey(object));
  }

  /** Runs a comparison, unless the object is not tracked or its namespace has used up this second. */
  #compare<Result>(object: ObjectRef, compare: (tracker: FieldChangeTracker) => Result): Result | undefined {
    const tracker = this.get(object);
    if (!tracker) return undefined;
    const second = Math.floor(this.#now() / 1000);
    if (second !== this.#second) this.#spent.clear();
    this.#second = second;

    const spent = this.#spent.get(object.namespace) ?? 0;
    if (spent >= MAX_FIELDS_PER_SECOND) {
      tracker.miss(this.#now());
      return undefined;
    }
    const result = compare(tracker);
    this.#spent.set(object.namespace, spent + tracker.size);
    return result;
  }

  /**
   * Frees a tracker from the namespace that has most, if that makes the shares more even. Otherwise it frees
   * one of a much quieter object, so that briefly busy objects cannot crowd out a hot loop.
   */
  #makeRoom(candidate: ObjectRef): boolean {
    if (this.#entries.size < MAX_TRACKERS) return true;
    const tracked = Array.from(this.#entries.values(), ({ object }) => object);
    const shares = new Map<string | undefined, number>();
    for (const { namespace } of tracked) shares.set(namespace, (shares.get(namespace) ?? 0) + 1);
    const shareOf = ({ namespace }: ObjectRef): number => shares.get(namespace) ?? 0;
    const [own, largest] = [shareOf(candidate), Math.max(...shares.values())];

    const activity = this.#activityOf(candidate);
    const mayCompete = (object: ObjectRef): boolean =>
      object.namespace === candidate.namespace || shareOf(object) > own;
    const loser = tracked.findLast((object) =>
      largest > own + 1
        ? shareOf(object) === largest
        : mayCompete(object) && 2 * this.#activityOf(object) < activity,
    );
    if (loser) this.forget(loser);
    return loser !== undefined;
  }
}
