import { EventFault } from "./errors";

const MAX_STEPS = 500_000;
const CHARACTERS_PER_STEP = 64;

/** Bounds the work done for one event or one manifest, so that paths, patterns and templates need no worker. */
export class Fuel {
  #left = MAX_STEPS;

  burn(steps = 1): void {
    this.#left -= steps;
    if (this.#left < 0) throw new OutOfFuel("it needs more work than one event may take");
  }

  /** For copying or scanning text. */
  burnText(length: number): void {
    this.burn(1 + length / CHARACTERS_PER_STEP);
  }
}

/** No default value stands in for this fault, because the event may well have had a value. */
export class OutOfFuel extends EventFault {}
