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

/** Three digits are all that a rate deserves, and a small rate must not look like none. */
export function rounded(rate: number | null): number | null {
  if (rate === null) return null;
  return rate >= 100 ? Math.round(rate) : Number(rate.toPrecision(rate < 1 ? 2 : 3));
}

/** `get ×120, update ×40` */
export function describeCounts(counts: Iterable<readonly [string | number, number]>): string {
  return Array.from(counts, ([name, amount]) => `${name} ×${amount}`).join(", ");
}

export interface Order {
  column: number;
  descending: boolean;
}

/** Cells that are not known go last, whichever way the rest runs. */
export function sorted(rows: readonly Cell[][], { column, descending }: Order): Cell[][] {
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
