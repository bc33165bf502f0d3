export interface Pace {
  /** The shortest rest between two runs. */
  leastMs: number;
  /** The rest after a run, as a multiple of what that run took. */
  restFactor: number;
}

/** A run that the machine held up must not leave old news on show for long. */
const MAX_REST_MS = 2000;

/** Runs work as soon as it is asked for, unless it is resting from the last run. Requests meanwhile become one. */
export class Pacer {
  readonly #work: () => void;
  readonly #pace: Pace;
  #timer: NodeJS.Timeout | undefined;
  #restsUntil = 0;
  #isDisposed = false;

  constructor(work: () => void, pace: Pace) {
    this.#work = work;
    this.#pace = pace;
  }

  /** In a turn of its own, so that the costs of several pacers never add up to one long pause. */
  soon(): void {
    if (this.#isDisposed) return;
    this.#timer ??= setTimeout(() => this.now(), Math.max(0, this.#restsUntil - performance.now()));
  }

  now(): void {
    if (this.#isDisposed) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const startedAt = performance.now();
    this.#work();
    const endedAt = performance.now();
    const earnedMs = Math.max(this.#pace.leastMs, (endedAt - startedAt) * this.#pace.restFactor);
    this.#restsUntil = endedAt + Math.min(earnedMs, MAX_REST_MS);
  }

  dispose(): void {
    this.#isDisposed = true;
    clearTimeout(this.#timer);
  }
}
