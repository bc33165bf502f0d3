import type { ConfigDependency } from "../../../shared/features/reload/model/dependency-index";
import { exponentialMs } from "../../../shared/util/backoff";

/** However long the sources go on changing, debouncing delays a restart by no more than this. */
const MAX_DEBOUNCE_MS = 10_000;
/** Changes to a source that are this close together belong to one run. */
const BURST_GAP_MS = 30_000;
/** A person may correct a mistake twice. */
const FREE_CHANGES = 3;
const FIRST_BRAKE_MS = 10_000;
const MAX_BRAKE_MS = 300_000;
/** A run is over after twice its last interval, within these bounds, and its last value is then rolled out. */
const MIN_QUIET_MS = 5000;
const MAX_QUIET_MS = 45_000;

interface ChangeBurst {
  content: string | undefined;
  changes: number;
  lastAt: number;
  intervalMs: number;
}

export interface DebounceDelay {
  ms: number;
  /** The source that keeps changing, if that is the cause. */
  flapping?: ConfigDependency;
}

/** When one workload may restart: after its sources have settled, and ever less often if they never do. */
export class RestartDebouncer {
  readonly #runs = new Map<string, ChangeBurst>();
  #dueSince: number | undefined;
  #restartedAt = Number.NEGATIVE_INFINITY;
  #brakedRestarts = 0;

  /** Call this each time with all that is due, also when nothing is. */
  observe(due: readonly ConfigDependency[], now: number): void {
    this.#dueSince = due.length > 0 ? (this.#dueSince ?? now) : undefined;
    for (const [key, run] of this.#runs) {
      if (due.some((dependency) => dependency.key === key)) continue;
      run.content = undefined;
      if (now - run.lastAt > BURST_GAP_MS) this.#runs.delete(key);
    }
    for (const { key, source } of due) {
      const [run, content] = [this.#runs.get(key), source?.content ?? ""];
      if (run?.content === content) continue;
      const intervalMs = now - (run?.lastAt ?? now);
      const changes = run && intervalMs <= BURST_GAP_MS ? run.changes + 1 : 1;
      this.#runs.set(key, { content, changes, lastAt: now, intervalMs });
    }
    if (!this.#isBraking()) this.#brakedRestarts = 0;
  }

  delay(due: readonly ConfigDependency[], debounceMs: number, now: number): DebounceDelay {
    const since = this.#dueSince ?? now;
    const runs = due.flatMap((dependency) => {
      const run = this.#runs.get(dependency.key);
      return run ? { dependency, ...run } : [];
    });
    const quietAt = Math.max(...runs.map(({ lastAt }) => lastAt)) + debounceMs;
    const settledAt = Math.min(quietAt, since + Math.max(debounceMs, MAX_DEBOUNCE_MS));

    const flapping = runs.find(({ changes }) => changes > FREE_CHANGES);
    if (!flapping) return { ms: Math.max(0, settledAt - now) };
    const calmMs = Math.min(Math.max(2 * flapping.intervalMs, MIN_QUIET_MS), MAX_QUIET_MS);
    const brakeMs = exponentialMs(this.#brakedRestarts + 1, FIRST_BRAKE_MS, MAX_BRAKE_MS);
    const from = since - this.#restartedAt < MAX_BRAKE_MS ? this.#restartedAt : since;
    const releasedAt = Math.min(flapping.lastAt + calmMs, from + brakeMs);
    const isBusy = releasedAt > now || flapping.intervalMs < debounceMs;
    return {
      ms: Math.max(0, settledAt - now, releasedAt - now),
      flapping: isBusy ? flapping.dependency : undefined,
    };
  }

  restarted(now: number): void {
    if (this.#isBraking()) this.#brakedRestarts++;
    this.#restartedAt = now;
    this.#dueSince = undefined;
  }

  #isBraking(): boolean {
    return [...this.#runs.values()].some(({ changes }) => changes > FREE_CHANGES);
  }
}
