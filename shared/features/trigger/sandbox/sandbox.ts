import { Worker } from "node:worker_threads";
import { EvaluationError } from "../../../util/interpreter/errors";
import { isObject, parseJson } from "../../../util/interpreter/json";
import type { ScriptRunner } from "../firing/filter";
import type { Script } from "../spec/dependency";
import { OUT_OF_MEMORY, type ScriptJob, type ScriptResult, type WorkerReply } from "./protocol";

/** The worker's bundle, which lies beside the agent's and the extension's. */
export const WORKER_FILE = "script-worker.js";

/** For a test of a trigger. It equals the default of `--trigger-script-timeout`. */
export const DEFAULT_SCRIPT_LIMIT_MS = 250;

const IDLE_MS = 60_000;
const MAX_LOAD_MS = 30_000;
const NOT_LOADED = `scripts need ${WORKER_FILE} and lua.wasm beside the program, and they did not load`;
const CHECK_EVERY_MS = 25;
/** Time that the process spent waiting for a CPU is not the script's fault, up to this multiple. */
const STARVED_FACTOR = 10;

/** The worker could not be started. No script is at fault. */
export class SandboxUnavailable extends EvaluationError {}

/**
 * Is called with the time for which a job used the worker. A job that ends the worker counts as the whole
 * time limit.
 */
export type TimeReporter = (ms: number) => void;

/** Runs jq and Lua one job at a time, in a worker that exists only while there is work for it. */
export class Sandbox implements ScriptRunner {
  readonly #workerPath: string;
  readonly #limitMs: number;
  readonly #loadLimitMs: number;
  #worker: Worker | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #idle: NodeJS.Timeout | undefined;

  constructor(workerPath: string, limitMs: number, loadLimitMs = MAX_LOAD_MS) {
    this.#loadLimitMs = loadLimitMs;
    this.#workerPath = workerPath;
    this.#limitMs = limitMs;
  }

  /** Rejects if the script does not compile. */
  async check(script: Script, reportTime?: TimeReporter): Promise<void> {
    await this.#enqueue({ script, purpose: "check", payload: "{}" }, reportTime);
  }

  async transform(script: Script, payload: string, reportTime?: TimeReporter): Promise<string> {
    const output = await this.#enqueue({ script, purpose: "transform", payload }, reportTime);
    if (!output.startsWith("{") || !isObject(parseJson(output)))
      throw new EvaluationError("its result is not an object", output);
    return output;
  }

  async test(script: Script, payload: string, reportTime?: TimeReporter): Promise<boolean> {
    return (await this.#enqueue({ script, purpose: "test", payload }, reportTime)) === "true";
  }

  /** Ends the worker. A later job starts another. */
  close(): void {
    clearTimeout(this.#idle);
    void this.#worker?.terminate();
    this.#worker = undefined;
  }

  async #enqueue(job: ScriptJob, reportTime?: TimeReporter): Promise<string> {
    const run = this.#last.then(() => this.#run(job, reportTime));
    this.#last = run.catch(() => {});
    const result = await run;
    if ("fault" in result) throw new EvaluationError(result.fault, result.detail);
    return result.output;
  }

  async #run(job: ScriptJob, reportTime?: TimeReporter): Promise<ScriptResult> {
    clearTimeout(this.#idle);
    this.#worker ??= startWorker(this.#workerPath);
    try {
      // A check gets more time: it runs at start, when the process is busiest, and a timeout would leave the
      // Sensor refused.
      const limitMs = this.#limitMs * (job.purpose === "check" ? STARVED_FACTOR : 1);
      const result = await supervise(this.#worker, job, limitMs, this.#loadLimitMs, reportTime);
      if ("fault" in result && result.isFatal) this.close();
      else this.#idle = setTimeout(() => this.close(), IDLE_MS).unref();
      return result;
    } catch (error) {
      this.close();
      throw error;
    }
  }
}

function startWorker(path: string): Worker {
  const resourceLimits = { maxOldGenerationSizeMb: 96, maxYoungGenerationSizeMb: 8 };
  const worker = new Worker(path, { env: {}, execArgv: [], stdout: true, stderr: true, resourceLimits });
  // What an interpreter prints may quote an event, so it stays out of the log.
  worker.stdout.resume();
  worker.stderr.resume();
  return worker.on("error", () => {});
}

function supervise(
  worker: Worker,
  job: ScriptJob,
  limitMs: number,
  loadLimitMs: number,
  reportTime?: TimeReporter,
): Promise<ScriptResult> {
  const cpuMs = (): number => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
  const sentAt = performance.now();
  let start: { at: number; cpuMs: number } | undefined;
  const spentMs = (): number => {
    if (!start) return 0;
    const elapsedMs = performance.now() - start.at;
    return Math.max(Math.min(elapsedMs, cpuMs() - start.cpuMs), elapsedMs / STARVED_FACTOR);
  };

  return new Promise((resolve, reject) => {
    const finish = (result: ScriptResult, whyNotStarted = NOT_LOADED): void => {
      clearInterval(timer);
      worker.off("message", onMessage).off("exit", onExit);
      if (start) reportTime?.("fault" in result && result.isFatal ? limitMs : spentMs());
      if (start) resolve(result);
      else reject(new SandboxUnavailable(whyNotStarted));
    };
    const onExit = (): void => finish({ fault: OUT_OF_MEMORY, isFatal: true });
    const onMessage = (reply: WorkerReply): void => {
      if (reply === "started") start = { at: performance.now(), cpuMs: cpuMs() };
      else finish(reply);
    };
    const isOverdue = (): boolean => (start ? spentMs() > limitMs : performance.now() - sentAt > loadLimitMs);
    // An answer that came while this thread was busy gets one more turn of the event loop to be read.
    let wasOverdue = false;
    const timer = setInterval(() => {
      if (wasOverdue)
        finish(
          { fault: `it ran for more than ${limitMs} ms`, isFatal: true },
          `the script worker was still loading after ${loadLimitMs / 1000} s, which usually means too little CPU`,
        );
      wasOverdue = isOverdue();
    }, CHECK_EVERY_MS);
    worker.on("message", onMessage).on("exit", onExit).postMessage(job);
  });
}
