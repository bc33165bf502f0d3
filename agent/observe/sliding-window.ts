export const WINDOW_SECONDS = 60;

export type MonotonicClock = () => number;

/** Counts what happened within the last minute, in memory that does not grow with the rate. */
export class SlidingCount {
  readonly #seconds: { second: number; count: number }[] = [];

  add(nowMs: number): void {
    const second = Math.floor(nowMs / 1000);
    const last = this.#seconds.at(-1);
    if (last?.second === second) last.count++;
    else this.#seconds.push({ second, count: 1 });
    this.#expire(nowMs);
  }

  count(nowMs: number): number {
    this.#expire(nowMs);
    return this.#seconds.reduce((sum, { count }) => sum + count, 0);
  }

  /** In how many different seconds something happened. It is high for a loop, and low for a burst. */
  activeSeconds(nowMs: number): number {
    this.#expire(nowMs);
    return this.#seconds.length;
  }

  #expire(nowMs: number): void {
    const oldest = Math.floor(nowMs / 1000) - WINDOW_SECONDS;
    while ((this.#seconds[0]?.second ?? Number.POSITIVE_INFINITY) <= oldest) this.#seconds.shift();
  }
}

const MAX_LISTED = 20;

export function busiest<Row extends { recent: number }>(rows: Row[]): Row[] {
  return rows.sort((a, b) => b.recent - a.recent).slice(0, MAX_LISTED);
}
