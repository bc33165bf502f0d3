import type { ScriptRunner } from "../../../shared/features/trigger/firing/filter";
import type { Sandbox, TimeReporter } from "../../../shared/features/trigger/sandbox/sandbox";
import type { Script } from "../../../shared/features/trigger/spec/dependency";

/** Slow scripts have their own worker, so that quick ones wait neither for them nor for the restart after a timeout. */
export interface ScriptWorkers {
  quick: Sandbox;
  slow: Sandbox;
  limitMs: number;
}

/** A run is slow if it takes more than this part of the limit. */
const SLOW_RUN = 0.1;
const SLOW_RUNS_EXPIRE_MS = 10 * 60_000;

/**
 * Runs one Sensor's scripts, and moves them to the slow worker once its slow runs add up to the time limit of
 * one script.
 */
export class SensorScripts implements ScriptRunner {
  readonly #workers: ScriptWorkers;
  #slowMs = 0;
  #slowRunsExpireAt = 0;

  constructor(workers: ScriptWorkers) {
    this.#workers = workers;
  }

  get areSlow(): boolean {
    return this.#recentSlowMs >= this.#workers.limitMs;
  }

  transform(script: Script, payload: string): Promise<string> {
    return this.#worker.transform(script, payload, this.#reportTime);
  }

  test(script: Script, payload: string): Promise<boolean> {
    return this.#worker.test(script, payload, this.#reportTime);
  }

  get #worker(): Sandbox {
    return this.areSlow ? this.#workers.slow : this.#workers.quick;
  }

  get #recentSlowMs(): number {
    return performance.now() < this.#slowRunsExpireAt ? this.#slowMs : 0;
  }

  readonly #reportTime: TimeReporter = (ms) => {
    if (ms <= this.#workers.limitMs * SLOW_RUN) return;
    this.#slowMs = this.#recentSlowMs + ms;
    this.#slowRunsExpireAt = performance.now() + SLOW_RUNS_EXPIRE_MS;
  };
}
