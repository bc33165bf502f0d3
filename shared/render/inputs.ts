import type { Stats } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, realpath, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, posix, resolve } from "node:path";
import pLimit from "p-limit";
import { RenderError } from "../manifests/render/rendered";
import type { RenderOptions } from "./tools";

const MAX_FILES = 20_000;
const MAX_MIB = 128;
const FILES_AT_ONCE = 16;

/** An absolute path with forward slashes, on Windows too. */
export function absolutePath(...parts: string[]): string {
  return resolve(...parts).replaceAll("\\", "/");
}

/** Changes when a file does, or the names in a folder. */
export function stampOf(stats: Stats | undefined): string {
  return stats ? `${stats.ino} ${stats.ctimeMs} ${stats.mtimeMs} ${stats.size}` : "missing";
}

/** The files of one build. A tool is given a copy of them, so that unsaved text counts and no file changes. */
export class Inputs {
  readonly files = new Map<string, Uint8Array>();
  readonly #options: RenderOptions;
  #bytes = 0;

  constructor(options: RenderOptions) {
    this.#options = options;
  }

  /** Undefined if there is no such file, which the tool then reports in its own words. */
  async add(file: string): Promise<Uint8Array | undefined> {
    this.#options.signal?.throwIfAborted();
    if (this.files.has(file)) return this.files.get(file);
    const unsaved = this.#options.unsaved?.get(file);
    const stats = await stat(file).catch(() => undefined);
    this.#options.onRead?.(file, unsaved ?? stampOf(stats));
    if (unsaved === undefined && !stats?.isFile()) return undefined;
    this.#bytes += unsaved?.length ?? stats?.size ?? 0;
    if (this.files.size >= MAX_FILES || this.#bytes > MAX_MIB * 2 ** 20) {
      const message = `The build reads more than ${MAX_FILES} files or ${MAX_MIB} MiB.`;
      throw new RenderError({ reason: "TooLarge", message });
    }
    const content = unsaved === undefined ? await readFile(file) : Buffer.from(unsaved);
    this.files.set(file, content);
    return content;
  }

  async namesIn(folder: string): Promise<string[]> {
    this.#options.onRead?.(folder, stampOf(await stat(folder).catch(() => undefined)));
    return namesIn(folder);
  }

  /** Adds all that is below a folder, but Git's own files. `above` ends a circle of links. */
  async addFolder(folder: string, above: readonly string[] = []): Promise<void> {
    const real = await realpath(folder).catch(() => undefined);
    if (!real || above.includes(real)) return;
    for (const name of await this.namesIn(folder)) {
      const path = posix.join(folder, name);
      if (name !== ".git" && !(await this.add(path))) await this.addFolder(path, [...above, real]);
    }
  }
}

/** Empty for what is not a folder. */
export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).sort();
}

/** A temporary copy of some files, which only the user may read. */
export interface Copy {
  pathOf(original: string): string;
  /** Puts the original paths back into what a tool printed. */
  restorePaths(text: string): string;
}

export async function withCopy<Result>(
  files: ReadonlyMap<string, Uint8Array | string>,
  use: (copy: Copy) => Promise<Result>,
): Promise<Result> {
  const root = absolutePath(await realpath(await mkdtemp(join(tmpdir(), "undrift-render-"))));
  const pathOf = (original: string): string => posix.join(root, original.replace(/^[A-Za-z]:/, ""));
  try {
    for (const folder of new Set(Array.from(files.keys(), (file) => dirname(pathOf(file)))))
      await mkdir(folder, { recursive: true });
    await pLimit(FILES_AT_ONCE).map(files, ([file, content]) => writeFile(pathOf(file), content));
    return await use({ pathOf, restorePaths: (text) => text.replaceAll(root, "") });
  } finally {
    await rm(root, { recursive: true, force: true, maxRetries: 3 });
  }
}
