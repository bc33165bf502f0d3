import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { ChartAssets } from "../shared/install/objects/manifest";
import { VERSION } from "../shared/util/version";

/** Copies the chart to `folder`, with the bundle as a subchart, so that it needs no image. */
export function stageChart(root: string, { bundle }: ChartAssets, folder: string): string {
  cpSync(join(root, "agent/deploy"), folder, {
    recursive: true,
    filter: (path) => !/Dockerfile[^/]*$/.test(path),
  });
  const subchart = join(folder, "charts/bundle");
  mkdirSync(subchart, { recursive: true });
  writeFileSync(
    join(subchart, "Chart.yaml"),
    stringify({ apiVersion: "v2", name: "bundle", version: VERSION }),
  );
  for (const { key, content } of bundle.flatMap(({ parts }) => parts))
    writeFileSync(join(subchart, key), content);
  const index = bundle.map((file) => ({
    ...file,
    parts: file.parts.map(({ configMap, key }) => ({ configMap, key })),
  }));
  writeFileSync(join(subchart, "index.json"), JSON.stringify(index));
  // Helm finds a subchart without this, but its linter asks for it.
  writeFileSync(
    join(folder, "Chart.yaml"),
    stringify({ dependencies: [{ name: "bundle", version: VERSION }] }),
    { flag: "a" },
  );
  return folder;
}
