import { randomBytes } from "node:crypto";
import type { KubeObject } from "../../shared/kube/objects";
import { UNKNOWN_WRITER } from "../../shared/protocol/rates";
import { entryOf } from "../../shared/util/maps";
import { compareFields, type FieldChange, type FieldDigests, MAX_FIELDS } from "./field-digests";
import { SlidingCount, WINDOW_SECONDS } from "./sliding-window";

const MAX_TRACKED_FIELDS = 50;

interface FieldActivity {
  changes: SlidingCount;
  /** Changes by another manager than the one who made the change before. */
  takeovers: SlidingCount;
  lastManager: string | undefined;
  /** When each manager last changed the field. */
  changedAt: Map<string, number>;
}

export interface BusyField {
  path: string;
  changes: number;
  managers: string[];
  /** In how many different seconds of the window it went from one manager to another. */
  takeovers: number;
}

/** Tracks which fields of one busy object change, and who changes them. It keeps no values. */
export class FieldChangeTracker {
  readonly #key = randomBytes(16);
  readonly #fields = new Map<string, FieldActivity>();
  /** When each manager last changed something that is not known to be a timestamp. */
  readonly #valueChangedAt = new Map<string, number>();
  #digests: FieldDigests | undefined;
  /** When a version last went uncompared. Anything may have changed in it. */
  #missedAt = Number.NEGATIVE_INFINITY;

  /** How many fields the last comparison read, which is what it cost. */
  get size(): number {
    return this.#digests?.size ?? MAX_FIELDS;
  }

  /**
   * Records a new version, and returns who wrote it. If `writer` is unknown, that is the only manager who
   * owns every changed field, since a write makes its manager the owner of what it changes.
   */
  record(object: KubeObject, writer: string | undefined, now: number): string {
    const changes = this.#compare(object);
    const owners = changes?.[0]?.owners.filter((owner) =>
      changes.every(({ owners }) => owners.includes(owner)),
    );
    const manager = writer ?? (new Set(owners).size === 1 ? owners?.[0] : undefined) ?? UNKNOWN_WRITER;
    if (!changes) return manager;

    // A watch of metadata alone does not show what else has changed.
    const isWhole = object.kind !== "PartialObjectMetadata";
    const onlyTimestamps = isWhole && changes.length > 0 && changes.every((change) => change.onlyTimestamp);
    if (!onlyTimestamps) this.#valueChangedAt.set(manager, now);
    this.#expire(now);
    for (const change of changes) this.#recordChange(change, manager, now);
    return manager;
  }

  /**
   * Records a version without counting it. If the object is not given, the next version is not compared
   * either.
   */
  skip(object: KubeObject | undefined): void {
    if (object) this.#compare(object);
    else this.#digests = undefined;
  }

  /** Notes that there was no time to compare a version. */
  miss(now: number): void {
    this.#digests = undefined;
    this.#missedAt = now;
  }

  /** The fields that changed within the window, the busiest first. */
  fields(now: number): BusyField[] {
    this.#expire(now);
    return Array.from(this.#fields, ([path, { changes, takeovers, changedAt }]) => ({
      path,
      changes: changes.count(now),
      managers: [...changedAt.keys()].sort(),
      takeovers: takeovers.activeSeconds(now),
    })).sort((a, b) => b.changes - a.changes);
  }

  changesOnlyTimestamps(manager: string, now: number): boolean {
    return !this.#valueChangedAt.has(manager) && now - this.#missedAt > WINDOW_SECONDS * 1000;
  }

  #compare(object: KubeObject): FieldChange[] | undefined {
    const before = this.#digests;
    const comparison = compareFields(before, object, this.#key);
    this.#digests = comparison?.digests;
    if (!comparison) this.#fields.clear();
    return before && comparison?.changes;
  }

  #recordChange({ path, owners }: FieldChange, manager: string, now: number): void {
    if (this.#fields.size === MAX_TRACKED_FIELDS && !this.#fields.has(path)) return;
    const field = entryOf(this.#fields, path, () => ({
      changes: new SlidingCount(),
      takeovers: new SlidingCount(),
      lastManager: undefined,
      changedAt: new Map(),
    }));
    field.changes.add(now);
    field.changedAt.set(manager, now);
    // `managedFields` does not record who removed a field, so a removal does not count as a takeover.
    if (!owners.includes(manager)) return;
    if (field.lastManager !== undefined && field.lastManager !== manager) field.takeovers.add(now);
    field.lastManager = manager;
  }

  #expire(now: number): void {
    const expire = (times: Map<string, number>): void => {
      for (const [manager, at] of times) if (now - at > WINDOW_SECONDS * 1000) times.delete(manager);
    };
    expire(this.#valueChangedAt);
    for (const [path, { changes, changedAt }] of this.#fields) {
      expire(changedAt);
      if (changes.count(now) === 0) this.#fields.delete(path);
    }
  }
}
