import type { ObjectRef } from "../../shared/kube/objects";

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

  /** Takes back a count that was added at that time. */
  remove(atMs: number): void {
    const index = this.#seconds.findIndex(({ second }) => second === Math.floor(atMs / 1000));
    const entry = this.#seconds[index];
    if (entry && --entry.count === 0) this.#seconds.splice(index, 1);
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

/** The busiest rows. Namespaces take turns at the places, so that one cannot fill the list. */
export function busiest<Row extends { object: ObjectRef; recent: number }>(rows: readonly Row[]): Row[] {
  const byCount = (a: Row, b: Row): number => b.recent - a.recent;
  const places = new Map<string | undefined, number>();
  const ranked = rows.toSorted(byCount).map((row) => {
    const place = places.get(row.object.namespace) ?? 0;
    places.set(row.object.namespace, place + 1);
    return { row, place };
  });
  const chosen = ranked.sort((a, b) => a.place - b.place).slice(0, MAX_LISTED);
  return chosen.map(({ row }) => row).sort(byCount);
}
