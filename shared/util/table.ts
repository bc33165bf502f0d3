/** A part of a report, which the CLI prints and the editor shows. A cell that is null is not known. */
export interface Table {
  /** Stays the same when the rows change. */
  id: string;
  title: string;
  /** Where the figures come from, and what they leave out. */
  note: string;
  columns: string[];
  rows: Cell[][];
}

export type Cell = string | number | null;

/** Rounds to two or three significant digits, so that a small rate never shows as 0. */
export function roundRate(rate: number | null): number | null {
  if (rate === null) return null;
  return rate >= 100 ? Math.round(rate) : Number(rate.toPrecision(rate < 1 ? 2 : 3));
}

/** `get ×120, update ×40` */
export function describeCounts(counts: Iterable<readonly [string | number, number]>): string {
  return Array.from(counts, ([name, amount]) => `${name} ×${amount}`).join(", ");
}

export interface SortOrder {
  column: number;
  descending: boolean;
}

/** Null cells go last, in ascending and in descending order. */
export function sortRows(rows: readonly Cell[][], { column, descending }: SortOrder): Cell[][] {
  return rows.toSorted((left, right) => {
    const [a = null, b = null] = [left[column], right[column]];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const rising =
      typeof a === "number" && typeof b === "number"
        ? a - b
        : `${a}`.localeCompare(`${b}`, "en", { numeric: true });
    return descending ? -rising : rising;
  });
}
