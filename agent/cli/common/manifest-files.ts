import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { MAX_FILE_BYTES } from "../../../shared/manifests/parse/parse";
import { decodeText } from "../../../shared/util/decode";
import { CommandLineError } from "./command-line-error";

export const STANDARD_INPUT = "-";
const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;
const SKIPPED_FOLDERS = [".git", "node_modules"];

/** Undefined if the file is too large. A pipe has no size to ask for, so the bytes are counted as they come. */
export async function readText(file: string): Promise<string | undefined> {
  const stream: AsyncIterable<Buffer> = file === STANDARD_INPUT ? process.stdin : createReadStream(file);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) return undefined;
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks));
}

/** A file that is named counts whatever its extension. None is listed twice. */
export async function filesIn(paths: readonly string[]): Promise<string[]> {
  const files = new Map<string, string>();
  for (const path of paths) {
    if (path === STANDARD_INPUT) {
      files.set(path, path);
      continue;
    }
    const found = await stat(path).catch(() => undefined);
    if (!found) throw new CommandLineError(`There is no file or folder at ${path}`);
    for (const file of found.isDirectory() ? await manifestsUnder(path) : [path])
      files.set(resolve(file), file);
  }
  return [...files.values()];
}

/** Links to folders are not followed, since they can form a loop. */
async function manifestsUnder(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  // Trying to read it as a file reports why it cannot be read.
  if (!entries) return [folder];

  const files: string[][] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !SKIPPED_FOLDERS.includes(entry.name)) files.push(await manifestsUnder(path));
    else if (MANIFEST_NAME.test(entry.name) && (await stat(path).catch(() => entry)).isFile())
      files.push([path]);
  }
  return files.flat();
}
