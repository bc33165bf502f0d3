import { pipeline, Readable } from "node:stream";
import { constants, createGunzip } from "node:zlib";
import { peek } from "./peek";

/** Firehose compresses what CloudWatch has compressed already. */
const MAX_GZIP_LAYERS = 3;
const SIGNATURE_BYTES = 4;

const OTHER_ARCHIVES: Readonly<Record<string, string>> = {
  "504b0304": "a zip archive or a spreadsheet",
  "28b52ffd": "compressed with zstd",
  fd377a58: "compressed with xz",
  "425a6839": "compressed with bzip2",
};

/** Gunzips the bytes if they are gzipped, and passes them on as they are if not. Other archives are refused. */
export async function* decompress(bytes: AsyncIterable<Buffer>, layer = 0): AsyncIterable<Buffer> {
  const { first, all } = await peek(bytes, SIGNATURE_BYTES);
  const signature = Buffer.concat(first).subarray(0, SIGNATURE_BYTES).toString("hex");
  const archive = OTHER_ARCHIVES[signature];
  if (archive) throw new Error(`it is ${archive}; unpack it, or export it as JSON or CSV`);
  if (!signature.startsWith("1f8b")) return yield* all;
  if (layer === MAX_GZIP_LAYERS) throw new Error(`it is gzipped more than ${MAX_GZIP_LAYERS} times`);

  const gunzip = createGunzip({ chunkSize: 4 * constants.Z_DEFAULT_CHUNK });
  // The callback can ignore an error, because reading from the last stream throws it too.
  const gunzipped = pipeline(Readable.from(all), gunzip, () => {});
  yield* decompress(gunzipped, layer + 1);
}
