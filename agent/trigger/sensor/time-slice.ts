import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 5;

/** Lets work that waits for no socket go on for a moment, and then makes it wait for the agent's other work. */
export class TimeSlice {
  #endsAt: number | undefined;

  /** Undefined while there is time left in this turn of the event loop. */
  yieldIfSpent(): Promise<void> | undefined {
    if (this.#endsAt !== undefined) return performance.now() < this.#endsAt ? undefined : nextTurn();
    this.#endsAt = performance.now() + SLICE_MS;
    setImmediate(() => {
      this.#endsAt = undefined;
    });
    return undefined;
  }
}
