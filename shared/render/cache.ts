import { stat } from "node:fs/promises";
import pLimit from "p-limit";
import { parseYamlFile } from "../manifests/parse/documents";
import { RenderError, type Rendering } from "../manifests/render/rendered";
import type { ReadFile } from "../manifests/trace/fields";
import { decodeText } from "../util/decode";
import { entryOf } from "../util/maps";
import { stampOf } from "./inputs";
import type { RenderOptions } from "./tools";

const MAX_ENTRIES = 100;
const BUILDS_AT_ONCE = 3;

export interface CachedRendering extends Rendering {
  read: ReadFile;
}

interface Entry {
  result: Promise<CachedRendering>;
  /** All that the result depends on, other than files. */
  recipe: string;
  stamps: Map<string, string>;
  cancel: AbortController;
  isRunning: boolean;
}

/** Keeps each rendering until something that it has read changes. A build that such a change outdates is ended. */
export class RenderCache {
  readonly #entries = new Map<string, Entry>();
  readonly #limit = pLimit(BUILDS_AT_ONCE);

  /** `key` names the build, and `recipe` is all that `render` takes from anywhere but files. */
  async get(
    key: string,
    recipe: unknown,
    options: RenderOptions,
    render: (options: RenderOptions) => Promise<Rendering>,
  ): Promise<CachedRendering> {
    const wanted = JSON.stringify([recipe, options.tools, options.allowRemote, options.timeoutMs]);
    let entry = this.#entries.get(key);
    const wasRunning = entry?.isRunning;
    const isCurrent = entry?.recipe === wanted && (await isUnchanged(entry.stamps, options));
    options.signal?.throwIfAborted();
    if (entry !== this.#entries.get(key)) return this.get(key, recipe, options, render);
    if (!entry || !isCurrent) {
      entry?.cancel.abort();
      entry = this.#start(key, wanted, options, render);
    }
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    for (const oldest of [...this.#entries.keys()].slice(0, -MAX_ENTRIES)) this.#entries.delete(oldest);
    const { result, stamps } = entry;
    await result.catch(() => {});
    // A build that was under way may since have read older unsaved text than this caller's.
    return isCurrent && wasRunning && !(await isUnchanged(stamps, options))
      ? this.get(key, recipe, options, render)
      : result;
  }

  /** Ends the builds that are under way, and waits for them. */
  async clear(): Promise<void> {
    const entries = [...this.#entries.values()];
    this.#entries.clear();
    for (const { cancel } of entries) cancel.abort();
    await Promise.allSettled(entries.map(({ result }) => result));
  }

  #start(
    key: string,
    recipe: string,
    options: RenderOptions,
    render: (options: RenderOptions) => Promise<Rendering>,
  ): Entry {
    const [stamps, cancel] = [new Map<string, string>(), new AbortController()];
    const onRead = (path: string, stamp: string): unknown => stamps.set(path, stamp);
    const result = this.#limit(render, { ...options, signal: cancel.signal, onRead }).then(withReader);
    const entry = { result, recipe, stamps, cancel, isRunning: true };
    result
      .finally(() => Object.assign(entry, { isRunning: false }))
      .catch((error: unknown) => {
        // A tool may be installed, or a slow machine recover, with no change to any file.
        const isLasting =
          error instanceof RenderError && !["ToolMissing", "TimedOut"].includes(error.failure.reason);
        if (!isLasting && this.#entries.get(key) === entry) this.#entries.delete(key);
      });
    return entry;
  }
}

async function isUnchanged(
  stamps: ReadonlyMap<string, string>,
  { unsaved }: RenderOptions,
): Promise<boolean> {
  const checks = Array.from(
    stamps,
    async ([path, stamp]) =>
      stamp === (unsaved?.get(path) ?? stampOf(await stat(path).catch(() => undefined))),
  );
  return !(await Promise.all(checks)).includes(false);
}

function withReader(rendering: Rendering): CachedRendering {
  const files = new Map<string, ReturnType<ReadFile>>();
  const read: ReadFile = (file) =>
    entryOf(files, file, () => {
      const text = decodeText(rendering.inputs.get(file) ?? new Uint8Array());
      return { ...parseYamlFile(text), text };
    });
  return { ...rendering, read };
}
