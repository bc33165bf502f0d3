// `npm test`: runs the usual suites, or those named, and ends with one line of totals.
import { existsSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { findBinaries } from "./binaries";
import { buildOnce } from "./build";
import { runCommand } from "./command";
import { PROJECT_ROOT } from "./paths";
import { Child, temporaryDirectory } from "./processes";
import { SetupError } from "./programs";

/** Cluster tests mostly wait, so even two cores keep several labs going. Each takes about 600 MB. */
const LABS = process.env.UNDRIFT_LAB_JOBS ?? Math.min(6, Math.max(4, availableParallelism()));
const MOCHA = ["node_modules/mocha/bin/mocha.js", "--reporter=./test/lab/tally-reporter.cjs"];
// In parallel, `fail-zero` would fail each file in which `--grep` finds nothing. The tally does its work.
const IN_LABS = [...MOCHA, "--no-fail-zero", "--parallel", `--jobs=${LABS}`];
/** Watches, mirrors and evictions: what differs from one release of Kubernetes to another. */
const VERSION_BOUND = [
  "engine/watchers",
  "problems/1-stale-mirror",
  "problems/3-outdated-pods",
  "reflect/automatic",
  "reflect/declared",
  "rollout/gates",
].map((name) => `test/cluster/${name}.test.ts`);

const SUITES = {
  unit: { args: [...MOCHA, "test/unit/**/*.test.ts"] },
  cluster: { args: [...IN_LABS, "test/cluster/**/*.test.ts"], needsLab: true },
  brokers: { args: [...IN_LABS, "test/brokers/*.test.ts"], needsLab: true },
  editor: { args: ["--import=tsx", "test/editor/harness/run.ts"] },
  "kubernetes-1.20": { args: [...IN_LABS, ...VERSION_BOUND], needsLab: true, kubernetes: "1.20.3" },
  "kubernetes-1.23": { args: [...IN_LABS, ...VERSION_BOUND], needsLab: true, kubernetes: "1.23.6" },
};
const USUAL = ["unit", "cluster", "editor"];

runCommand(async () => {
  const words = process.argv.slice(2);
  const flagsFrom = words.findIndex((word) => word.startsWith("-"));
  const flags = flagsFrom < 0 ? [] : words.splice(flagsFrom);
  const unknown = words.find((word) => !Object.hasOwn(SUITES, word));
  if (unknown)
    throw new SetupError(`There is no suite "${unknown}". There are: ${Object.keys(SUITES).join(", ")}.`);

  await buildOnce();
  const total = { passed: 0, failed: 0 };
  for (const name of words.length > 0 ? words : USUAL) {
    const { passed, failed } = await runSuite(name, flags);
    total.passed += passed;
    total.failed += failed;
  }
  console.log(`\n${total.passed} passed, ${total.failed} failed`);
  return total.failed === 0 ? 0 : 1;
});

async function runSuite(name: string, flags: string[]) {
  console.log(`\nThe ${name} tests`);
  const { args, needsLab, kubernetes = process.env.UNDRIFT_LAB_KUBERNETES } = SUITES[name];
  // The workers would each fetch the control plane, or each say that it is missing.
  if (needsLab && !(await findBinaries(kubernetes).catch((error) => console.log(error.message)))) {
    return { passed: 0, failed: 1 };
  }
  const tally = join(temporaryDirectory("tally"), "tally.json");
  const env = {
    ...(process.stdout.isTTY && { FORCE_COLOR: "1" }),
    ...process.env,
    UNDRIFT_LAB_KUBERNETES: kubernetes,
    UNDRIFT_TEST_TALLY: tally,
  };
  const options = { cwd: PROJECT_ROOT, env, onLine: console.log };
  const outcome = await new Child(process.execPath, [...args, ...flags], options).exited;

  const { passed = 0, failed = 0 } = existsSync(tally) ? JSON.parse(readFileSync(tally, "utf8")) : {};
  if (failed > 0 || (outcome === 0 && passed > 0)) return { passed, failed };
  console.log(
    `The ${name} suite ran no test or did not finish (exit ${outcome}), which counts as a failure.`,
  );
  return { passed, failed: 1 };
}
