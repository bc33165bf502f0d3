import { devNull } from "node:os";
import { run } from "../../../agent/cli/run";

/** Runs the CLI in this process, with no way to the developer's own cluster. */
export async function undrift(...args) {
  const { KUBECONFIG } = process.env;
  process.env.KUBECONFIG = devNull;
  const result = { stdout: "", stderr: "" };
  const capture = (name) => ({ write: (text) => (result[name] += text) });
  const code = await run(args, { stdout: capture("stdout"), stderr: capture("stderr") });
  if (KUBECONFIG === undefined) delete process.env.KUBECONFIG;
  else process.env.KUBECONFIG = KUBECONFIG;
  return { code, ...result };
}
