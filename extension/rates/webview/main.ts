import type { RatesPage } from "../page";
import { LineChart } from "./chart";
import { element, Sections, setText } from "./dom";
import { SortableTable } from "./table";

declare function acquireVsCodeApi(): { postMessage(message: unknown): void };

const heading = element("h1");
const notices = element("p");
const charts = new Sections(() => new LineChart());
const tables = new Sections(() => new SortableTable());
notices.role = "status";
document.body.append(heading, notices, charts.root, tables.root);

window.addEventListener("message", ({ data: page }: MessageEvent<RatesPage>) => {
  setText(heading, page.heading);
  setText(notices, page.notices.join("\n"));
  charts.show(page.charts);
  tables.show(page.tables);
});
acquireVsCodeApi().postMessage("ready");
