import type { ScriptRunner } from "../../../shared/features/trigger/firing/filter";
import type { Sandbox, TimeReporter } from "../../../shared/features/trigger/sandbox/sandbox";
import type { Script } from "../../../shared/features/trigger/spec/dependency";

/** Slow scripts have a worker apart, so that no quick one waits for them, or for a worker that they have ended. */
export interface ScriptWorkers {
  quick: Sandbox;
  slow: Sandbox;
  limitMs: number;
}

/** A run is slow if it takes more than this part of the limit. */
const SLOW_RUN = 0.1;
const SLOW_RUNS_EXPIRE_MS = 10 * 60_000;

/** Runs one Sensor's scripts, in the slow worker once its slow runs add up to the limit for one. */
export class SensorScripts implements ScriptRunner {
  readonly #workers: ScriptWorkers;
  #slowMs = 0;
  #forgivenAt = 0;

  constructor(workers: ScriptWorkers) {
    this.#workers = workers;
  }

  get areSlow(): boolean {
    return this.#recentSlowMs >= this.#workers.limitMs;
  }

  transform(script: Script, payload: string): Promise<string> {
    return this.#worker.transform(script, payload, this.#charge);
  }

  test(script: Script, payload: string): Promise<boolean> {
    return this.#worker.test(script, payload, this.#charge);
  }

  get #worker(): Sandbox {
    return this.areSlow ? this.#workers.slow : this.#workers.quick;
  }

  get #recentSlowMs(): number {
    return performance.now() < this.#forgivenAt ? this.#slowMs : 0;
  }

  readonly #charge: TimeReporter = (ms) => {
    if (ms <= this.#workers.limitMs * SLOW_RUN) return;
    this.#slowMs = this.#recentSlowMs + ms;
    this.#forgivenAt = performance.now() + SLOW_RUNS_EXPIRE_MS;
  };
}
