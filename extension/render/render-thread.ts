import { Worker } from "node:worker_threads";
import { type BirpcReturn, createBirpc } from "birpc";
import type { RenderHost } from "../../shared/render/builds";
import type { RenderWorker } from "./worker";

/** A build that needs more ends the thread, and not the extension host. */
const MAX_HEAP_MIB = 1024;

/** Starts the worker on first use, and again after it has failed. */
export class RenderThread {
  readonly #program: string;
  readonly #host: RenderHost;
  #running: { worker: Worker; calls: BirpcReturn<RenderWorker, RenderHost> } | undefined;

  constructor(program: string, host: RenderHost) {
    this.#program = program;
    this.#host = host;
  }

  get calls(): RenderWorker {
    if (this.#running) return this.#running.calls;
    const worker = new Worker(this.#program, { resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MIB } });
    const calls = createBirpc<RenderWorker, RenderHost>(this.#host, {
      post: (message) => worker.postMessage(message),
      on: (listener) => worker.on("message", listener),
      timeout: -1,
    });
    worker.once("error", (error) => {
      this.#running = undefined;
      calls.$close(error);
    });
    this.#running = { worker, calls };
    return calls;
  }

  dispose(): void {
    const { worker, calls } = this.#running ?? {};
    const terminate = (): unknown => worker?.terminate();
    calls?.stop().then(terminate, terminate);
  }
}
