// `npm run chaos -- --faults=1000 --seed=TEXT --jobs=2`: the long fault run, on control planes of its own.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { sumOf } from "../../shared/util/maps";
import { Child, Lab, PROJECT_ROOT } from "../lab";
import { buildOnce } from "../lab/build";
import { runCommand } from "../lab/command";
import { SetupError } from "../lab/programs";
import { RELEASE_0_1_0 } from "../lab/release";
import { KINDS } from "./faults";
import { runChaos } from "./run";

const FAULTS_PER_ROUND = 50;
const REST_MS = 6000;
const OPTIONS = {
  faults: { type: "string", default: "200" },
  seed: { type: "string", default: "1" },
  jobs: { type: "string", default: "1" },
  only: { type: "string", default: KINDS.join() },
  release: { type: "string" },
};

runCommand(async () => {
  const { values } = parseArgs({ options: OPTIONS });
  const [faults, jobs] = ["faults", "jobs"].map((name) => {
    if (!/^[1-9]\d*$/.test(values[name])) throw new SetupError(`--${name} takes a whole number above 0.`);
    return Number(values[name]);
  });
  const kinds = values.only.split(",").map((kind) => kind.trim());
  const unknown = kinds.find((kind) => !KINDS.includes(kind));
  if (unknown !== undefined)
    throw new SetupError(`There is no fault "${unknown}". There are: ${KINDS.join(", ")}.`);
  if (values.release !== undefined && values.release !== RELEASE_0_1_0.version)
    throw new SetupError(`--release takes ${RELEASE_0_1_0.version}.`);

  const program = values.release && join(await RELEASE_0_1_0.build(), "dist/agent.js");
  if (!program) await buildOnce();
  return jobs > 1
    ? runSideBySide(values, faults, jobs)
    : runOne({ seed: values.seed, faults, kinds, program });
});

async function runOne(options) {
  const lab = await new Lab().start({ goawayChance: 0.02 });
  lab.janitor.enter();
  const seconds = () => Math.round(process.uptime());
  const onRound = (round, kinds, count) =>
    console.log(`Round ${round}, after ${count} faults and ${seconds()} s: ${kinds.join(", ")}`);
  const faultsPerRound = Math.min(FAULTS_PER_ROUND, options.faults);
  const { tally, judged } = await runChaos(lab, { ...options, faultsPerRound, restMs: REST_MS, onRound });
  console.table(tally);
  console.log("Findings that the witness judged:", judged);
  const count = sumOf(Object.values(tally), Number);
  console.log(`Every check held through ${count} faults in ${seconds()} s, with seed ${options.seed}.`);
  return 0;
}

/** Shares the faults between the seeds `SEED.1`, `SEED.2` and so on. */
async function runSideBySide(values, faults: number, jobs: number) {
  const seeds = Array.from({ length: jobs }, (_, index) => `${values.seed}.${index + 1}`);
  const share = Math.ceil(faults / jobs);
  const outcomes = await Promise.all(
    seeds.map((seed) => {
      const flags = Object.entries({ ...values, seed, faults: share, jobs: 1 }).map(
        ([name, value]) => `--${name}=${value}`,
      );
      const onLine = (line) => console.log(`[${seed}] ${line}`);
      return new Child(process.execPath, ["--import=tsx", __filename, ...flags], {
        cwd: PROJECT_ROOT,
        onLine,
      }).exited;
    }),
  );
  const failed = seeds.filter((_, index) => outcomes[index] !== 0);
  if (failed.length > 0) console.log(`These seeds failed: ${failed.join(", ")}.`);
  else console.log(`Every check held through at least ${share * jobs} faults, with ${jobs} seeds.`);
  return failed.length > 0 ? 1 : 0;
}
