import { createHash } from "node:crypto";
import * as v from "valibot";
import type { SourceContext, SourceEvent, SourceStore } from "../../interfaces/source-type";
import { keyOf, type Snapshot } from "./snapshot";
import type { ResourceSpec } from "./spec";

/** The UID, the namespace, the name, the version, and whether the field filters are known to pass it. */
const Row = v.tuple([v.string(), v.string(), v.string(), v.string(), v.boolean()]);
type Row = v.InferOutput<typeof Row>;

/** It is stored in the ledger, so every release must go on reading it. */
const StoredObjects = v.object({ selection: v.string(), kind: v.string(), objects: v.array(Row) });

/** Stored for an event with no `UPDATE`, so that an update causes no write. */
export const NO_VERSION = "";
/** Stored for an object that the field filters rule out, for the same reason. It differs from every version. */
const RULED_OUT = "0";

const MAX_OBJECTS = 2000;
/** Up to this many are stored before their events are sent. More would make each change a large write. */
const MAX_OBJECTS_STORED_FIRST = 200;
const STORE_FIRST_EVERY_MS = 200;
const STORE_LATER_AFTER_MS = 10_000;

/** The version of each object that a listener has last acted on. It is stored, so that it outlives the agent. */
export class SeenObjects {
  readonly objects = new Map<string, Snapshot>();
  /** Whether an earlier run left what it had seen. */
  readonly isRestored: boolean;
  /** Why the objects are not stored. */
  whyUnstored: string | undefined;
  readonly #context: SourceContext;
  readonly #spec: ResourceSpec;
  readonly #store: SourceStore;
  readonly #selection: string;
  readonly #isUseful: boolean;
  readonly #signal: AbortSignal;
  #hasChanged: boolean;
  #isScheduled = false;
  #storedAt = Number.NEGATIVE_INFINITY;

  constructor(context: SourceContext, event: SourceEvent<ResourceSpec>, signal: AbortSignal) {
    this.#context = context;
    this.#spec = event;
    this.#signal = signal;
    this.#store = context.storeFor(event);
    this.#selection = selectionOf(event);
    this.#isUseful = event.skipSeen || event.changeTypes.some((type) => type !== "ADD");
    const stored = v.safeParse(StoredObjects, this.#store.read());
    const record = stored.success && stored.output.selection === this.#selection ? stored.output : undefined;
    this.isRestored = record !== undefined;
    // Even an empty list is stored for `skipSeen`, which must tell a first start from a later one.
    this.#hasChanged = !record && event.skipSeen;
    if (!record || !this.#isUseful) void this.#store.write(undefined);

    const apiVersion = event.group ? `${event.group}/${event.version}` : event.version;
    for (const [uid, namespace, name, resourceVersion, matches] of record?.objects ?? []) {
      const meta = { apiVersion, kind: record?.kind ?? "", namespace: namespace || undefined, name, uid };
      const snapshot: Snapshot = {
        meta: { ...meta, resourceVersion },
        isInitial: false,
        isFiltered: true,
        dropReason: matches ? undefined : "its last known version did not pass the field filters",
        size: 0,
        text: undefined,
      };
      this.objects.set(keyOf(snapshot), snapshot);
    }
  }

  get isStoredFirst(): boolean {
    return this.objects.size <= MAX_OBJECTS_STORED_FIRST;
  }

  /** Whether `storeBeforeEvents` has anything to do. */
  get isWriteDue(): boolean {
    return this.#hasChanged && this.#isUseful && (this.isStoredFirst || !this.#isScheduled);
  }

  /** Undefined forgets the object. */
  set(key: string, snapshot: Snapshot | undefined): void {
    const before = this.objects.get(key);
    this.#hasChanged ||= String(before && this.#rowOf(before)) !== String(snapshot && this.#rowOf(snapshot));
    if (snapshot) this.objects.set(key, snapshot);
    else this.objects.delete(key);
  }

  /** Keeps a stream of changes from becoming a stream of writes. Call it before `storeBeforeEvents`. */
  async awaitNextWrite(): Promise<void> {
    const waitMs = this.#storedAt + STORE_FIRST_EVERY_MS - performance.now();
    if (this.isWriteDue && this.isStoredFirst && waitMs > 0) await this.#context.sleep(waitMs, this.#signal);
  }

  /** Stores a small set now, so that a crash cannot repeat an event, and a large one after a while. */
  async storeBeforeEvents(): Promise<void> {
    if (this.isStoredFirst) await this.store();
    else void this.#storeLater();
  }

  async store(): Promise<void> {
    if (!this.#hasChanged || !this.#isUseful) return;
    this.#hasChanged = false;
    this.#storedAt = performance.now();
    const fits = this.objects.size <= MAX_OBJECTS;
    const snapshots = fits ? [...this.objects.values()] : [];
    const record: v.InferOutput<typeof StoredObjects> = {
      selection: this.#selection,
      kind: snapshots[0]?.meta.kind ?? "",
      objects: snapshots.map((snapshot) => this.#rowOf(snapshot)),
    };
    const refusal = await this.#store.write(fits ? record : undefined);
    const whyUnstored = fits ? refusal : `there are more than ${MAX_OBJECTS} objects`;
    if (whyUnstored !== this.whyUnstored) this.#context.changed();
    this.whyUnstored = whyUnstored;
  }

  async #storeLater(): Promise<void> {
    if (!this.isWriteDue) return;
    this.#isScheduled = true;
    // The first list is stored at once.
    await this.#context.sleep(
      Math.max(0, this.#storedAt + STORE_LATER_AFTER_MS - performance.now()),
      this.#signal,
    );
    this.#isScheduled = false;
    if (!this.#signal.aborted) await this.store();
  }

  #rowOf({ meta: { uid, namespace = "", name, resourceVersion }, isFiltered, dropReason }: Snapshot): Row {
    const version = dropReason ? RULED_OUT : resourceVersion;
    const hasUpdates = this.#spec.changeTypes.includes("UPDATE");
    return [uid, namespace, name, hasUpdates ? version : NO_VERSION, isFiltered && !dropReason];
  }
}

/** What was seen through other filters says nothing of what has been deleted since. */
function selectionOf(spec: ResourceSpec): string {
  const { group, version, plural, namespace, labelSelector, prefix, createdBy, fields } = spec;
  const filters = fields.map(({ path, source, negated }) => [path.text, source, negated]);
  const text = JSON.stringify([group, version, plural, namespace, labelSelector, prefix, createdBy, filters]);
  return createHash("sha256").update(text).digest("base64url").slice(0, 22);
}
