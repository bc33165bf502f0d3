import type { ScriptRunner } from "../../../shared/features/trigger/firing/filter";
import type { Sandbox, TimeReporter } from "../../../shared/features/trigger/sandbox/sandbox";
import type { Script } from "../../../shared/features/trigger/spec/dependency";
import { NamespaceLimit } from "../shares/namespace-limit";

/** A run is slow if it takes more than this part of the limit. */
const SLOW_RUN = 0.1;
const SLOW_RUNS_EXPIRE_MS = 10 * 60_000;
/** A namespace moves to the slow worker as a whole once it has been as slow as this many Sensors. */
const SLOW_SENSORS_PER_NAMESPACE = 3;

/**
 * The two workers that run all scripts. Slow scripts have their own, so that quick ones wait neither for them nor
 * for the restart after a timeout. A namespace has one job at most in a worker's queue, so the namespaces take turns.
 */
export class ScriptWorkers {
  readonly #quick: Sandbox;
  readonly #slow: Sandbox;
  readonly #limitMs: number;
  readonly #quickTurns = new NamespaceLimit(1);
  readonly #slowTurns = new NamespaceLimit(1);
  /** The time of recent slow runs, by `NAMESPACE` and by `NAMESPACE/SENSOR`. */
  readonly #slowRuns = new Map<string, { ms: number; expiresAt: number }>();

  constructor(quick: Sandbox, slow: Sandbox, limitMs: number) {
    this.#quick = quick;
    this.#slow = slow;
    this.#limitMs = limitMs;
  }

  /** A Sensor's scripts move to the slow worker once its slow runs add up to the time limit of one script. */
  of({ namespace, name }: { namespace: string; name: string }): SensorScripts {
    const sensor = `${namespace}/${name}`;
    const areSlow = (): boolean =>
      this.#slowMs(sensor) >= this.#limitMs ||
      this.#slowMs(namespace) >= this.#limitMs * SLOW_SENSORS_PER_NAMESPACE;
    const reportTime: TimeReporter = (ms) => this.#recordRun([sensor, namespace], ms);
    const run = async <Result>(job: (worker: Sandbox) => Promise<Result>): Promise<Result> => {
      // The namespace may have turned out to be slow while this job waited.
      const quick = await this.#quickTurns.run(namespace, async () =>
        areSlow() ? undefined : { result: await job(this.#quick) },
      );
      return quick ? quick.result : this.#slowTurns.run(namespace, () => job(this.#slow));
    };
    return {
      areSlow,
      check: (script) => run((worker) => worker.check(script, reportTime)),
      transform: (script, payload) => run((worker) => worker.transform(script, payload, reportTime)),
      test: (script, payload) => run((worker) => worker.test(script, payload, reportTime)),
    };
  }

  close(): void {
    this.#quick.close();
    this.#slow.close();
  }

  #slowMs(key: string): number {
    const runs = this.#slowRuns.get(key);
    return runs && performance.now() < runs.expiresAt ? runs.ms : 0;
  }

  #recordRun(keys: readonly string[], ms: number): void {
    if (ms <= this.#limitMs * SLOW_RUN) return;
    for (const key of this.#slowRuns.keys()) if (this.#slowMs(key) === 0) this.#slowRuns.delete(key);
    for (const key of keys)
      this.#slowRuns.set(key, {
        ms: this.#slowMs(key) + ms,
        expiresAt: performance.now() + SLOW_RUNS_EXPIRE_MS,
      });
  }
}

export interface SensorScripts extends ScriptRunner {
  areSlow(): boolean;
  /** Rejects if the script does not compile. */
  check(script: Script): Promise<void>;
}
