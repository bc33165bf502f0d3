// `npm run chaos -- --faults=1000 --seed=TEXT`: the long fault run, on a control plane of its own.
import { parseArgs } from "node:util";
import { sumOf } from "../../shared/util/maps";
import { Lab } from "../lab";
import { buildOnce } from "../lab/build";
import { runCommand } from "../lab/command";
import { SetupError } from "../lab/programs";
import { runChaos } from "./run";

const FAULTS_PER_ROUND = 25;
const REST_MS = 6000;

runCommand(async () => {
  const options = { faults: { type: "string", default: "200" }, seed: { type: "string", default: "1" } };
  const { faults, seed } = parseArgs({ options }).values;
  if (!/^[1-9]\d*$/.test(faults)) throw new SetupError("--faults takes a whole number above 0.");
  const rounds = Math.ceil(faults / FAULTS_PER_ROUND);

  await buildOnce();
  const lab = await new Lab().start();
  lab.janitor.enter();
  const onRound = (round, kinds) =>
    console.log(`Round ${round} of ${rounds}: ${[...new Set(kinds)].join(", ")}`);
  const tally = await runChaos(lab, {
    seed,
    rounds,
    faultsPerRound: FAULTS_PER_ROUND,
    restMs: REST_MS,
    onRound,
  });
  console.table(tally);
  console.log(`Every check held through ${sumOf(Object.values(tally), Number)} faults, with seed ${seed}.`);
  return 0;
});
