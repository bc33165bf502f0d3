import { EvaluationError } from "./errors";

const MAX_STEPS = 500_000;
const CHARACTERS_PER_STEP = 64;

/** Limits the work for one event or manifest, so that paths, patterns and templates can run on the main thread. */
export class WorkBudget {
  #remaining: number;

  constructor(maxSteps = MAX_STEPS) {
    this.#remaining = maxSteps;
  }

  spend(steps = 1): void {
    this.#remaining -= steps;
    if (this.#remaining < 0) throw new BudgetExceededError("it needs more work than one event may take");
  }

  /** Charges for copying or scanning a text of this length. */
  spendOnText(length: number): void {
    this.spend(1 + length / CHARACTERS_PER_STEP);
  }
}

/** A parameter's default value must not be used after this error, because the event may have had a value. */
export class BudgetExceededError extends EvaluationError {}
