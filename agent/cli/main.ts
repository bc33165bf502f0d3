import { run } from "./run";

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader such as `head` may leave early, which is not an error.
  if (error.code !== "EPIPE") throw error;
  if (process.argv.some((word) => word === "--watch" || word === "-w")) process.exit();
});

void run(process.argv.slice(2), process).then((code) => {
  process.exitCode = code;
});
