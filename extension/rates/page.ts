import type { Table } from "../../shared/util/table";

/** All that the rates view shows. The extension works it out, and the webview only draws it. */
export interface Page {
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
  /** One value a second for each time. Null where nothing was measured. */
  series: { label: string; values: (number | null)[] }[];
}
