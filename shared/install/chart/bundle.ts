import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { brotliCompress, constants } from "node:zlib";
import { stringify } from "yaml";
import { VERSION } from "../../util/version";

/** The files in `dist/` that the agent runs from. */
export const AGENT_FILES = ["agent.js", "script-worker.js", "lua.wasm"];

/** Brotli's qualities. An install should be quick, and the packaged chart must fit in Helm's release Secret. */
export const FAST_COMPRESSION = 9;
export const BEST_COMPRESSION = 11;

/** A client-side `kubectl apply` copies a part, in base64, into an annotation. Annotations hold 256 KiB in all. */
const PART_BYTES = 180_000;

/**
 * Returns the files of the subchart `bundle`, by their paths in the chart. It holds the agent's files, compressed and
 * split into parts in base64, and an `index.json` from which the templates make one ConfigMap for each part.
 */
export async function bundleSubchart(dist: string, quality: number): Promise<Record<string, string>> {
  const files: Record<string, string> = {
    "charts/bundle/Chart.yaml": stringify({ apiVersion: "v2", name: "bundle", version: VERSION }),
  };
  const params = { [constants.BROTLI_PARAM_QUALITY]: quality };
  const index = AGENT_FILES.map(async (name) => {
    const packed = await promisify(brotliCompress)(await readFile(join(dist, name)), { params });
    const digest = createHash("sha256").update(packed).digest("hex");
    const parts = [];
    for (let start = 0; start < packed.length; start += PART_BYTES) {
      const number = String(start / PART_BYTES).padStart(2, "0");
      const key = `${name}.${number}`;
      files[`charts/bundle/${key}`] = packed.toString("base64", start, start + PART_BYTES);
      // The ConfigMaps are immutable, so new content needs a new name.
      parts.push({ configMap: `undrift-bundle-${digest.slice(0, 12)}-${number}`, key });
    }
    return { name, digest, parts };
  });
  files["charts/bundle/index.json"] = JSON.stringify(await Promise.all(index));
  return files;
}
