import type { History } from "../../shared/protocol/rates";
import type { MonotonicClock } from "./sliding-window";

const STEP_MS = 15_000;
const KEPT_STEPS = 3_600_000 / STEP_MS;

type SeriesName = Exclude<keyof History, "stepSeconds" | "endsAt">;

/** Keeps counts for each step of the last hour, so that a chart has data as soon as it is opened. */
export class HourHistory {
  readonly #steps = new Map<number, Partial<Record<SeriesName, number>>>();
  readonly #now: MonotonicClock;
  readonly #startedAt: number;

  constructor(now: MonotonicClock = () => performance.now()) {
    this.#now = now;
    this.#startedAt = now();
  }

  add(series: SeriesName): void {
    const step = this.#currentStep();
    const counts = this.#steps.get(step) ?? {};
    counts[series] = (counts[series] ?? 0) + 1;
    this.#steps.set(step, counts);
    for (const old of this.#steps.keys()) {
      if (old >= step - KEPT_STEPS) break;
      this.#steps.delete(old);
    }
  }

  /** Takes back a count that was added at that time. */
  remove(series: SeriesName, atMs: number): void {
    const counts = this.#steps.get(Math.floor((atMs - this.#startedAt) / STEP_MS));
    if (counts?.[series]) counts[series]--;
  }

  /** The step under way is left out, since its count would look like a fall in the rate. */
  report(): History {
    const end = this.#currentStep();
    const length = Math.min(end, KEPT_STEPS);
    const series = (name: SeriesName): number[] =>
      Array.from({ length }, (_, index) => this.#steps.get(end - length + index)?.[name] ?? 0);
    return {
      stepSeconds: STEP_MS / 1000,
      endsAt: new Date(performance.timeOrigin + this.#startedAt + end * STEP_MS).toISOString(),
      reads: series("reads"),
      writes: series("writes"),
      apart: series("apart"),
      observedWrites: series("observedWrites"),
    };
  }

  #currentStep(): number {
    return Math.floor((this.#now() - this.#startedAt) / STEP_MS);
  }
}
