import type { Table } from "../../shared/util/table";

/** All that the rates view shows. The extension computes it, and the webview only draws it. */
export interface RatesPage {
  heading: string;
  notices: string[];
  charts: Chart[];
  tables: Table[];
}

export interface Chart {
  id: string;
  title: string;
  note: string;
  /** Unix time in seconds. */
  times: number[];
  /** Each series has a rate per second for each time, or null where nothing was measured. */
  series: { label: string; values: (number | null)[] }[];
}
