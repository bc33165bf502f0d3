import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { brotliCompress, constants } from "node:zlib";
import { stringify } from "yaml";
import { VERSION } from "../../util/version";
import AGENT_FILES from "./agent-files.json";

export interface Packing {
  /** Brotli's quality. */
  quality: number;
  /** The size of the parts of a file that every agent gets. */
  sharedPartBytes: number;
}

/** A client-side `kubectl apply` copies a part, in base64, into an annotation. Annotations hold 256 KiB in all. */
const PART_BYTES = 180_000;

/** For `undrift install`, which should be quick. */
export const QUICK_PACKING: Packing = { quality: 9, sharedPartBytes: PART_BYTES };

/**
 * For the packaged chart, which must fit in Helm's release Secret. Helm compresses a release with gzip, which stores
 * a repeat only once if it follows within 32 KiB. So the two agents' copies of a part this small cost as much as one.
 */
export const HELM_PACKING: Packing = { quality: 11, sharedPartBytes: 22_500 };

/**
 * Returns the files of the subchart `bundle`, by their paths in the chart. It holds the agent's files, compressed and
 * split into parts in base64, and an `index.json` from which the templates make one ConfigMap for each part.
 */
export async function bundleSubchart(dist: string, packing: Packing): Promise<Record<string, string>> {
  const files: Record<string, string> = {
    "charts/bundle/Chart.yaml": stringify({ apiVersion: "v2", name: "bundle", version: VERSION }),
  };
  const params = { [constants.BROTLI_PARAM_QUALITY]: packing.quality };
  const index = AGENT_FILES.map(async ({ name, for: users }) => {
    const packed = await promisify(brotliCompress)(await readFile(join(dist, name)), { params });
    const digest = createHash("sha256").update(packed).digest("hex");
    const partBytes = users === "every" ? packing.sharedPartBytes : PART_BYTES;
    const parts = [];
    for (let start = 0; start < packed.length; start += partBytes) {
      const number = String(start / partBytes).padStart(2, "0");
      const key = `${name}.${number}`;
      files[`charts/bundle/${key}`] = packed.toString("base64", start, start + partBytes);
      // The ConfigMaps are immutable, so new content needs a new name.
      parts.push({ configMap: `undrift-bundle-${digest.slice(0, 12)}-${number}`, key });
    }
    return { name, for: users, digest, parts };
  });
  files["charts/bundle/index.json"] = JSON.stringify(await Promise.all(index));
  return files;
}
