// The thread that runs Kustomize and Helm and reads what they print, so that the extension host never waits.
import { parentPort } from "node:worker_threads";
import { createBirpc } from "birpc";
import type { FileRendering } from "../../shared/manifests/trace/rendered-manifest";
import type { RenderHost } from "../../shared/render/builds";
import { RenderCache } from "../../shared/render/cache";
import { renderFile } from "../../shared/render/render-file";
import type { RenderOptions } from "../../shared/render/tools";

export interface RenderWorker {
  /** A later call for the same file makes this one reject. */
  render(file: string, options: RenderOptions, roots: string[]): Promise<FileRendering>;
  /** Ends every tool, and resolves once their copies of the files are gone. */
  stop(): Promise<void>;
}

const cache = new RenderCache();
const calls = new Map<string, AbortController>();

const functions: RenderWorker = {
  render(file, options, roots) {
    const call = new AbortController();
    calls.get(file)?.abort();
    calls.set(file, call);
    return renderFile(file, { host, cache, roots, options: { ...options, signal: call.signal } });
  },
  stop() {
    for (const call of calls.values()) call.abort();
    return cache.clear();
  },
};

const host: RenderHost = createBirpc<RenderHost, RenderWorker>(functions, {
  post: (message) => parentPort?.postMessage(message),
  on: (listener) => parentPort?.on("message", listener),
  timeout: -1,
});
