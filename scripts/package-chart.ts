import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { stringify } from "yaml";
import type { ChartAssets } from "../shared/install/chart/assets";
import { coalesceValues, renderChart } from "../shared/template/helm/chart";
import { parseYaml, WRITE_OPTIONS } from "../shared/template/helm/yaml";
import type { JsonObject } from "../shared/util/interpreter/json";
import { VERSION } from "../shared/util/version";

/** Helm stores a release in a Secret, which holds 1 MiB. The rest is left for the user's values and files. */
const MAX_RELEASE_BYTES = 900_000;

/** The values that make each of the chart's two releases as large as it can be. */
const LARGEST_RELEASES: Record<string, JsonObject> = {
  agents: {
    triggers: { enabled: true, namespaces: ["default"], scripts: "separate" },
    ha: { enabled: true },
    argoCrds: true,
    networkPolicy: { enabled: true },
    monitoring: { serviceMonitor: true, alerts: true, dashboard: true },
  },
  scripts: { scriptsOnly: true },
};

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

export function checkReleaseSizes(assets: ChartAssets): void {
  for (const [name, values] of Object.entries(LARGEST_RELEASES)) {
    const bytes = releaseBytes(assets, values);
    if (bytes <= MAX_RELEASE_BYTES) continue;
    throw new Error(
      `The Helm release of the ${name} would take ${Math.ceil(bytes / 1000)} kB, and may take ${MAX_RELEASE_BYTES / 1000}. ` +
        "Make a file of shared/install/chart/agent-files.json smaller, or move it to the other release.",
    );
  }
}

/** Estimates what Helm stores: the chart without its subchart, and the manifests, as JSON, gzip and base64. */
export function releaseBytes({ files }: ChartAssets, given: JsonObject): number {
  const values = coalesceValues(parseYaml(files["values.yaml"] ?? "") as JsonObject, given);
  const manifest = renderChart(files, values, { Namespace: "undrift-system", Service: "Helm" })
    .map((object) => stringify(object, WRITE_OPTIONS))
    .join("---\n");
  const chart = Object.entries(files)
    .filter(([path]) => !path.startsWith("charts/"))
    .map(([name, text]) => ({ name, data: Buffer.from(text).toString("base64") }));
  return gzipSync(JSON.stringify({ chart, values, manifest }), { level: 9 }).toString("base64").length;
}
