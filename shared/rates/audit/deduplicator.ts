import type { AuditEntry } from "./entries";

/** How many requests may lie between two entries of one request. */
const GENERATION_SIZE = 200_000;

const LONG_RUNNING_SUBRESOURCES = /\/(?:attach|exec|log|portforward|proxy)$/;

/** Emits each request once, although a log has up to three entries for it and exports can overlap. */
export class RequestDeduplicator {
  readonly #emit: (entry: AuditEntry) => void;
  readonly #unanswered = new GenerationalMap<AuditEntry>((entries) => this.#emitAll(entries));
  readonly #emitted = new GenerationalMap<true>();
  /** Watches, shells and followed logs are few and last long, so other requests must not push them out. */
  readonly #emittedLongRunning = new GenerationalMap<true>();

  constructor(emit: (entry: AuditEntry) => void) {
    this.#emit = emit;
  }

  add(entry: AuditEntry): void {
    const { id, stage } = entry;
    if (id === undefined) {
      if (stage === "complete") this.#emit(entry);
    } else if (stage !== "received") {
      this.#unanswered.delete(id);
      this.#emitOnce(id, entry);
    } else if (!this.#emittedFor(entry).has(id)) {
      this.#unanswered.set(id, entry);
    }
  }

  /** Emits the requests that have no response in the log. */
  end(): void {
    this.#unanswered.rotate();
    this.#unanswered.rotate();
  }

  #emitAll(entries: Map<string, AuditEntry>): void {
    for (const [id, entry] of entries) this.#emitOnce(id, entry);
  }

  #emitOnce(id: string, entry: AuditEntry): void {
    const emitted = this.#emittedFor(entry);
    if (emitted.has(id)) return;
    emitted.set(id, true);
    this.#emit(entry);
  }

  #emittedFor({ verb, resource }: AuditEntry): GenerationalMap<true> {
    return verb === "watch" || LONG_RUNNING_SUBRESOURCES.test(resource)
      ? this.#emittedLongRunning
      : this.#emitted;
  }
}

/** A map that keeps its latest entries, and drops the older half when it is full. */
class GenerationalMap<Value> {
  readonly #onDrop: ((entries: Map<string, Value>) => void) | undefined;
  #newer = new Map<string, Value>();
  #older = new Map<string, Value>();

  constructor(onDrop?: (entries: Map<string, Value>) => void) {
    this.#onDrop = onDrop;
  }

  has(key: string): boolean {
    return this.#newer.has(key) || this.#older.has(key);
  }

  set(key: string, value: Value): void {
    if (this.#newer.size === GENERATION_SIZE) this.rotate();
    this.#newer.set(key, value);
  }

  delete(key: string): void {
    this.#newer.delete(key);
    this.#older.delete(key);
  }

  rotate(): void {
    this.#onDrop?.(this.#older);
    this.#older = this.#newer;
    this.#newer = new Map();
  }
}
