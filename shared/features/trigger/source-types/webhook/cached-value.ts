const TTL_MS = 5000;

/**
 * A value that is read again on demand once its TTL has passed. A flood of requests cannot cause more reads
 * than that.
 */
export class CachedValue<Value> {
  /** Why the latest read failed. */
  failure: unknown;
  readonly #read: () => Promise<Value>;
  readonly #onChange: () => void;
  #latest: Promise<Value> | undefined;
  #readAt = 0;

  constructor(read: () => Promise<Value>, onChange: () => void) {
    this.#read = read;
    this.#onChange = onChange;
  }

  get(): Promise<Value> {
    if (this.#latest && performance.now() - this.#readAt < TTL_MS) return this.#latest;
    this.#readAt = performance.now();
    this.#latest = this.#read();
    this.#latest.then(
      () => this.#settle(undefined),
      (error: unknown) => this.#settle(error),
    );
    return this.#latest;
  }

  #settle(failure: unknown): void {
    if (Boolean(failure) !== Boolean(this.failure)) this.#onChange();
    this.failure = failure;
  }
}
