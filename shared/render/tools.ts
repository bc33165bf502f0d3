import { execFile } from "node:child_process";
import { RenderError } from "../manifests/render/rendered";

export interface RenderOptions {
  /** Programs to run in place of those on `PATH`. */
  tools?: { kustomize?: string; kubectl?: string; helm?: string };
  /** Lets the tools fetch remote bases and charts. */
  allowRemote?: boolean;
  /** For each run of a tool. The default is 30 s. */
  timeoutMs?: number;
  /** Ends the tool, and rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Text to use in place of what is on disk, by absolute path with forward slashes. */
  unsaved?: ReadonlyMap<string, string>;
  /** Is told of each file and folder that the result depends on, also of one that is missing. */
  onRead?(path: string, stamp: string): void;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_OUTPUT_MIB = 64;

/** A tool ran and failed. The message is what it printed. */
export class ToolError extends Error {}

/** Gives what a tool printed, or undefined if there is no such program. `cwd` lets a version manager choose it. */
export function runTool(
  tool: keyof NonNullable<RenderOptions["tools"]>,
  args: readonly string[],
  cwd: string | undefined,
  { tools, allowRemote, timeoutMs = DEFAULT_TIMEOUT_MS, signal }: RenderOptions,
): Promise<string | undefined> {
  const program = tools?.[tool] || tool;
  const env = {
    ...process.env,
    // Rendering needs no cluster, and some wrappers of kubectl would ask it for its version.
    KUBECONFIG: process.platform === "win32" ? "NUL" : "/dev/null",
    HELM_NO_PLUGINS: "1",
    GIT_TERMINAL_PROMPT: "0",
    ...(!allowRemote && { GIT_ALLOW_PROTOCOL: "none" }),
  };
  const limits = { timeout: timeoutMs, maxBuffer: MAX_OUTPUT_MIB * 2 ** 20, killSignal: "SIGKILL" as const };
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    execFile(program, args, { cwd, env, signal, windowsHide: true, ...limits }, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (signal?.aborted) reject(signal.reason);
      else if (error.code === "ENOENT") resolve(undefined);
      else if (error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") {
        const message = `${tool} printed more than ${MAX_OUTPUT_MIB} MiB.`;
        reject(new RenderError({ reason: "TooLarge", message }));
      } else if (error.killed) {
        const message = `${tool} did not finish within ${timeoutMs / 1000} s.`;
        reject(new RenderError({ reason: "TimedOut", message }));
      } else reject(new ToolError(stderr.trim() || `${program} failed with ${error.code ?? error.signal}.`));
    });
  });
}

export function toolMissing(tool: "kustomize" | "helm", { tools }: RenderOptions): RenderError {
  const message = tools?.[tool]
    ? `There is no program ${tools[tool]}. Correct the path to ${tool}.`
    : `${tool === "helm" ? "helm is not" : "Neither kustomize nor kubectl is"} on PATH. Install ${tool}.`;
  return new RenderError({ reason: "ToolMissing", message });
}
