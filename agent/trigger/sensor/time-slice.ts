import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 5;

/** Keeps a run of work that does no I/O from blocking the event loop for more than a few milliseconds. */
export class TimeSlice {
  #endsAt: number | undefined;

  /** Returns a promise for the next turn of the event loop, or undefined while this turn has time left. */
  yieldIfSpent(): Promise<void> | undefined {
    if (this.#endsAt !== undefined) return performance.now() < this.#endsAt ? undefined : nextTurn();
    this.#endsAt = performance.now() + SLICE_MS;
    setImmediate(() => {
      this.#endsAt = undefined;
    });
    return undefined;
  }
}
