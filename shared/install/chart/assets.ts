import { readdir, readFile } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import type { ChartFiles } from "../../template/helm/chart";
import { bundleSubchart, QUICK_PACKING } from "./bundle";

export interface ChartAssets {
  /** The files of `agent/deploy`, with the built agent as the subchart `bundle`. */
  files: ChartFiles;
  /** The path of the built agent on this machine. */
  agentPath: string;
}

/** `root` is the folder of `package.json`, in a checkout, the npm package or the extension. */
export async function readChartAssets(root: string, packing = QUICK_PACKING): Promise<ChartAssets> {
  const folder = join(root, "agent/deploy");
  const files = await bundleSubchart(join(root, "dist"), packing);
  for (const entry of await readdir(folder, { recursive: true, withFileTypes: true })) {
    // Files whose names start with a dot are left by editors and file managers.
    if (entry.isDirectory() || /^(Dockerfile|\.)/.test(entry.name)) continue;
    const path = join(entry.parentPath, entry.name);
    files[relative(folder, path).replaceAll(sep, "/")] = await readFile(path, "utf8");
  }
  return { files, agentPath: join(root, "dist/agent.js") };
}
