export interface ThrottleOptions {
  /** The shortest delay between two runs. */
  minDelayMs: number;
  /** The delay after a run, as a multiple of the time that the run took. */
  delayFactor: number;
}

/** Caps the delay, so that one run on a busy machine does not leave a view out of date for long. */
const MAX_DELAY_MS = 2000;

/** Limits how often some work runs. Requests that come during the delay after a run are merged into one run. */
export class Throttler {
  readonly #work: () => void;
  readonly #options: ThrottleOptions;
  #timer: NodeJS.Timeout | undefined;
  #nextRunAt = 0;
  #isDisposed = false;

  constructor(work: () => void, options: ThrottleOptions) {
    this.#work = work;
    this.#options = options;
  }

  /**
   * Runs the work after the delay. It always uses a timer, so that several throttlers never add up to one
   * long pause.
   */
  schedule(): void {
    if (this.#isDisposed) return;
    this.#timer ??= setTimeout(() => this.runNow(), Math.max(0, this.#nextRunAt - performance.now()));
  }

  /** Runs the work at once, in place of a scheduled run. */
  runNow(): void {
    if (this.#isDisposed) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const startedAt = performance.now();
    this.#work();
    const endedAt = performance.now();
    const delayMs = Math.max(this.#options.minDelayMs, (endedAt - startedAt) * this.#options.delayFactor);
    this.#nextRunAt = endedAt + Math.min(delayMs, MAX_DELAY_MS);
  }

  dispose(): void {
    this.#isDisposed = true;
    clearTimeout(this.#timer);
  }
}
