import { loadJq } from "jq-wasm/inline";
import { OUT_OF_MEMORY, type ScriptJob, type ScriptResult } from "./protocol";

const COMPILE_ERROR = 3;

export async function loadJqRunner(): Promise<(job: ScriptJob) => ScriptResult> {
  const jq = await loadJq();
  // The first run compiles most of the WebAssembly.
  jq.raw("{}", ".");
  return ({ script, purpose, payload }) => {
    // Only the first output counts, so an endless stream ends there. With no input, nothing runs.
    const { stdout, stderr, exitCode } = jq.raw(
      purpose === "check" ? "" : payload,
      `first(${script.source}\n)`,
      ["-c"],
    );
    if (exitCode === 0) return { output: stdout };
    if (/cannot allocate memory/.test(stderr)) return { fault: OUT_OF_MEMORY, isFatal: true };
    if (exitCode !== COMPILE_ERROR || purpose !== "check")
      return { fault: "jq raised an error", detail: stderr };
    return { fault: (stderr.split("\n")[0] ?? "").replace(/^jq: error: | at <top-level>.*/g, "") };
  };
}
