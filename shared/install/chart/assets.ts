import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { brotliCompress, constants } from "node:zlib";
import type { ChartAssets, PackedFile } from "../objects/manifest";

/** What the agent runs from, in `dist/`. */
export const AGENT_FILES = ["agent.js", "script-worker.js", "lua.wasm"];

/** A client-side `kubectl apply` copies a part, in base64, into an annotation. Those hold 256 KiB in all. */
const PART_BYTES = 180_000;

/** Brotli's qualities. The chart needs the smaller result, and a person who waits the quicker. */
const QUICK = 9;
export const SMALLEST = 11;

/** `root` is the folder of `package.json`, in a checkout, the npm package or the extension. */
export async function readChartAssets(root: string, quality = QUICK): Promise<ChartAssets> {
  const text = (path: string): Promise<string> => readFile(join(root, "agent/deploy", path), "utf8");
  return {
    values: await text("values.yaml"),
    rbac: await text("rbac.yaml"),
    viewer: await text("files/viewer.yaml"),
    unpack: await text("files/unpack.js"),
    program: join(root, "dist/agent.js"),
    bundle: await Promise.all(
      AGENT_FILES.map(async (name) => pack(name, await readFile(join(root, "dist", name)), quality)),
    ),
  };
}

/** The ConfigMaps are immutable, so they are named by the very bytes that they hold. */
async function pack(name: string, source: Buffer, quality: number): Promise<PackedFile> {
  const packed = await promisify(brotliCompress)(source, {
    params: { [constants.BROTLI_PARAM_QUALITY]: quality },
  });
  const digest = createHash("sha256").update(packed).digest("hex");
  const parts = Array.from({ length: Math.ceil(packed.length / PART_BYTES) }, (_, index) => {
    const number = String(index).padStart(2, "0");
    return {
      configMap: `undrift-bundle-${digest.slice(0, 12)}-${number}`,
      key: `${name}.${number}`,
      content: packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES),
    };
  });
  return { name, digest, parts };
}
