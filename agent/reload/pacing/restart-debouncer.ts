import type { ConfigDependency } from "../../../shared/features/reload/model/dependency-index";
import { exponentialMs } from "../../../shared/util/backoff";

/** However long the sources go on changing, debouncing delays a restart by no more than this. */
const MAX_DEBOUNCE_MS = 10_000;
/** Changes to a source that are this close together belong to one burst. */
const BURST_GAP_MS = 30_000;
/** So many changes in a burst are not braked, so that a person can correct a mistake twice. */
const MAX_UNBRAKED_CHANGES = 3;
const FIRST_BRAKE_MS = 10_000;
const MAX_BRAKE_MS = 300_000;
/** A burst is over after twice its last interval, within these bounds, and its last value is then rolled out. */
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

/** Delays one workload's restart until its sources are quiet, and backs off if they keep changing. */
export class RestartDebouncer {
  readonly #bursts = new Map<string, ChangeBurst>();
  #dueSince: number | undefined;
  #restartedAt = Number.NEGATIVE_INFINITY;
  #brakedRestarts = 0;

  /** Call this on every reconcile with all the sources that are due, even if there are none. */
  observe(due: readonly ConfigDependency[], now: number): void {
    this.#dueSince = due.length > 0 ? (this.#dueSince ?? now) : undefined;
    for (const [key, burst] of this.#bursts) {
      if (due.some((dependency) => dependency.key === key)) continue;
      burst.content = undefined;
      if (now - burst.lastAt > BURST_GAP_MS) this.#bursts.delete(key);
    }
    for (const { key, source } of due) {
      const [burst, content] = [this.#bursts.get(key), source?.content ?? ""];
      if (burst?.content === content) continue;
      const intervalMs = now - (burst?.lastAt ?? now);
      const changes = burst && intervalMs <= BURST_GAP_MS ? burst.changes + 1 : 1;
      this.#bursts.set(key, { content, changes, lastAt: now, intervalMs });
    }
    if (!this.#isBraking()) this.#brakedRestarts = 0;
  }

  delay(due: readonly ConfigDependency[], debounceMs: number, now: number): DebounceDelay {
    const since = this.#dueSince ?? now;
    const bursts = due.flatMap((dependency) => {
      const burst = this.#bursts.get(dependency.key);
      return burst ? { dependency, ...burst } : [];
    });
    const quietAt = Math.max(...bursts.map(({ lastAt }) => lastAt)) + debounceMs;
    const debouncedAt = Math.min(quietAt, since + Math.max(debounceMs, MAX_DEBOUNCE_MS));

    const flapping = bursts.find(({ changes }) => changes > MAX_UNBRAKED_CHANGES);
    if (!flapping) return { ms: Math.max(0, debouncedAt - now) };
    const quietMs = Math.min(Math.max(2 * flapping.intervalMs, MIN_QUIET_MS), MAX_QUIET_MS);
    const brakeMs = exponentialMs(this.#brakedRestarts + 1, FIRST_BRAKE_MS, MAX_BRAKE_MS);
    const from = since - this.#restartedAt < MAX_BRAKE_MS ? this.#restartedAt : since;
    const releasedAt = Math.min(flapping.lastAt + quietMs, from + brakeMs);
    const isBusy = releasedAt > now || flapping.intervalMs < debounceMs;
    return {
      ms: Math.max(0, debouncedAt - now, releasedAt - now),
      flapping: isBusy ? flapping.dependency : undefined,
    };
  }

  restarted(now: number): void {
    if (this.#isBraking()) this.#brakedRestarts++;
    this.#restartedAt = now;
    this.#dueSince = undefined;
  }

  #isBraking(): boolean {
    return [...this.#bursts.values()].some(({ changes }) => changes > MAX_UNBRAKED_CHANGES);
  }
}
