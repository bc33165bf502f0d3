import { parentPort } from "node:worker_threads";
import { formatSize, MAX_RESULT_BYTES } from "../../../util/interpreter/limits";
import { messageOf } from "../../../util/text";
import {
  OUT_OF_MEMORY,
  SCRIPT_MEMORY,
  type ScriptJob,
  type ScriptResult,
  type WorkerReply,
} from "./protocol";

type Interpreter = (job: ScriptJob) => ScriptResult | Promise<ScriptResult>;

declare const WebAssembly: { Memory: { prototype: { buffer: ArrayBuffer; grow(pages: number): number } } };

const PAGE_BYTES = 65_536;
const LOADERS = {
  jq: async (): Promise<Interpreter> => (await import("./jq")).loadJqRunner(),
  lua: async (): Promise<Interpreter> => (await import("./lua")).loadLuaRunner(),
};

/** A worker's resource limits do not count WebAssembly memory. Both interpreters grow theirs through here. */
function capWebAssemblyMemory(onRefusal: () => void): void {
  const { prototype } = WebAssembly.Memory;
  const { grow } = prototype;
  const initial = new WeakMap<object, number>();
  prototype.grow = function (pages) {
    const size = this.buffer.byteLength;
    if (!initial.has(this)) initial.set(this, size);
    if (size + pages * PAGE_BYTES <= (initial.get(this) ?? 0) + SCRIPT_MEMORY) return grow.call(this, pages);
    onRefusal();
    throw new RangeError(OUT_OF_MEMORY);
  };
}

function serve(reply: (message: WorkerReply) => void): (job: ScriptJob) => Promise<void> {
  const runners: Partial<Record<keyof typeof LOADERS, Interpreter>> = {};
  let isFull = false;
  capWebAssemblyMemory(() => {
    isFull = true;
  });
  return async (job) => {
    const { language } = job.script;
    runners[language] ??= await LOADERS[language]();
    reply("started");
    try {
      const result = await runners[language](job);
      const isTooLarge = "output" in result && result.output.length > MAX_RESULT_BYTES;
      reply(
        isTooLarge
          ? { fault: `its result is larger than ${formatSize(MAX_RESULT_BYTES)}`, isFatal: true }
          : result,
      );
    } catch (error) {
      reply({
        fault: isFull ? OUT_OF_MEMORY : "it crashed the interpreter",
        detail: messageOf(error),
        isFatal: true,
      });
    }
  };
}

parentPort?.on(
  "message",
  serve((message) => parentPort?.postMessage(message)),
);
