import type { AuditEntry } from "./entries";

/** How many requests may lie between two entries of one request. */
const REMEMBERED = 200_000;

const STREAMS = /\/(?:attach|exec|log|portforward|proxy)$/;

/** Passes each request on once, though a log has up to three entries for it and exports can overlap. */
export class OncePerRequest {
  readonly #pass: (entry: AuditEntry) => void;
  readonly #unanswered = new Generations<AuditEntry>((entries) => this.#passAll(entries));
  readonly #passed = new Generations<true>();
  /** Watches, shells and followed logs are few and last long, so other requests must not push them out. */
  readonly #passedLong = new Generations<true>();

  constructor(pass: (entry: AuditEntry) => void) {
    this.#pass = pass;
  }

  add(entry: AuditEntry): void {
    const { id, stage } = entry;
    if (id === undefined) {
      if (stage === "complete") this.#pass(entry);
    } else if (stage !== "received") {
      this.#unanswered.delete(id);
      this.#passOnce(id, entry);
    } else if (!this.#passedLike(entry).has(id)) {
      this.#unanswered.set(id, entry);
    }
  }

  /** Passes on the requests that the log ends before answering. */
  end(): void {
    this.#unanswered.retire();
    this.#unanswered.retire();
  }

  #passAll(entries: Map<string, AuditEntry>): void {
    for (const [id, entry] of entries) this.#passOnce(id, entry);
  }

  #passOnce(id: string, entry: AuditEntry): void {
    const passed = this.#passedLike(entry);
    if (passed.has(id)) return;
    passed.set(id, true);
    this.#pass(entry);
  }

  #passedLike({ verb, resource }: AuditEntry): Generations<true> {
    return verb === "watch" || STREAMS.test(resource) ? this.#passedLong : this.#passed;
  }
}

/** A map that keeps its latest entries, and drops the older half when it is full. */
class Generations<Value> {
  readonly #onDrop: ((entries: Map<string, Value>) => void) | undefined;
  #young = new Map<string, Value>();
  #old = new Map<string, Value>();

  constructor(onDrop?: (entries: Map<string, Value>) => void) {
    this.#onDrop = onDrop;
  }

  has(key: string): boolean {
    return this.#young.has(key) || this.#old.has(key);
  }

  set(key: string, value: Value): void {
    if (this.#young.size === REMEMBERED) this.retire();
    this.#young.set(key, value);
  }

  delete(key: string): void {
    this.#young.delete(key);
    this.#old.delete(key);
  }

  retire(): void {
    this.#onDrop?.(this.#old);
    this.#old = this.#young;
    this.#young = new Map();
  }
}
