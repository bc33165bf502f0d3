import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import type { ChartAssets } from "../shared/install/chart/assets";
import { VERSION } from "../shared/util/version";

/** Writes the chart to `folder`, with the bundle as a subchart, so that it needs no image. */
export function stageChart({ files }: ChartAssets, folder: string): string {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  // Helm finds a subchart without this, but its linter asks for it.
  const dependencies = [{ name: "bundle", version: VERSION }];
  writeFileSync(join(folder, "Chart.yaml"), stringify({ dependencies }), { flag: "a" });
  return folder;
}
