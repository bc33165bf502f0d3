import { basename } from "node:path";
import { run } from "./run";

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader such as `head` may leave early, which is not an error.
  if (error.code !== "EPIPE") throw error;
  if (process.argv.some((word) => word === "--watch" || word === "-w")) process.exit();
});

// kubectl finds a plugin, and the completion of a plugin, by the name of the executable.
const executable = basename(process.argv[1] ?? "");
const argv = [...(executable === "kubectl_complete-undrift" ? ["__complete"] : []), ...process.argv.slice(2)];

void run(argv, process, executable === "kubectl-undrift" ? "kubectl undrift" : undefined).then((code) => {
  process.exitCode = code;
});
