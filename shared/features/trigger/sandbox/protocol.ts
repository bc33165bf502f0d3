import type { Script } from "../spec/dependency";

export interface ScriptJob {
  script: Script;
  /** `check` only compiles the script. */
  purpose: "check" | "transform" | "test";
  payload: string;
}

/** `fault` never quotes the payload. `detail` may. */
export type ScriptResult = { output: string } | { fault: string; detail?: string; isFatal?: boolean };

/** A job's time counts from "started", so that it does not include loading an interpreter. */
export type WorkerReply = "started" | ScriptResult;

export const SCRIPT_MEMORY = 32 * 1024 * 1024;
export const OUT_OF_MEMORY = "it needs more than 32 MiB of memory";
