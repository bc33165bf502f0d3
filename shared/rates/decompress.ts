import { pipeline, Readable } from "node:stream";
import { constants, createGunzip } from "node:zlib";

/** Firehose compresses what CloudWatch has compressed already. */
const MAX_GZIP_LAYERS = 3;
const SIGNATURE_BYTES = 4;

const OTHER_ARCHIVES: Readonly<Record<string, string>> = {
  "504b0304": "a zip archive or a spreadsheet",
  "28b52ffd": "compressed with zstd",
  fd377a58: "compressed with xz",
  "425a6839": "compressed with bzip2",
};

/** The text of a file as it was saved: plain or gzipped, in UTF-8 or in the UTF-16 that PowerShell writes. */
export async function* textOf(bytes: AsyncIterable<Buffer>, layer = 0): AsyncIterable<string> {
  const { first, all } = await peek(bytes, SIGNATURE_BYTES);
  const signature = Buffer.concat(first).subarray(0, SIGNATURE_BYTES).toString("hex");
  const archive = OTHER_ARCHIVES[signature];
  if (archive) throw new Error(`it is ${archive}; unpack it, or export it as JSON or CSV`);
  if (signature.startsWith("1f8b")) {
    if (layer === MAX_GZIP_LAYERS) throw new Error(`it is gzipped more than ${MAX_GZIP_LAYERS} times`);
    // A failure reaches the reader through the last stream.
    const gunzip = createGunzip({ chunkSize: 4 * constants.Z_DEFAULT_CHUNK });
    return yield* textOf(
      pipeline(Readable.from(all), gunzip, () => {}),
      layer + 1,
    );
  }

  const decoder = new TextDecoder(encodingOf(signature));
  for await (const chunk of all) yield decoder.decode(chunk, { stream: true });
}

function encodingOf(signature: string): string {
  if (/^(fffe|..00..00)/.test(signature)) return "utf-16le";
  return /^(feff|00..00..)/.test(signature) ? "utf-16be" : "utf-8";
}

/** Reads at least `length` ahead, where there is that much. `all` still starts at the beginning. */
export async function peek<Chunk extends { length: number }>(
  source: AsyncIterable<Chunk>,
  length: number,
): Promise<{ first: Chunk[]; all: AsyncIterable<Chunk> }> {
  const iterator = source[Symbol.asyncIterator]();
  const first: Chunk[] = [];
  let failure: { error: unknown } | undefined;
  try {
    for (let read = 0; read < length; ) {
      const next = await iterator.next();
      if (next.done) break;
      first.push(next.value);
      read += next.value.length;
    }
  } catch (error) {
    // What came before a failure is still worth reading.
    failure = { error };
  }
  async function* all(): AsyncIterable<Chunk> {
    yield* first;
    if (failure) throw failure.error;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { first, all: all() };
}
