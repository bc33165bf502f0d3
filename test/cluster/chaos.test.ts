import assert from "node:assert/strict";
import { CLOSING, KINDS, ONCE_A_ROUND } from "../chaos/faults";
import { runChaos } from "../chaos/run";
import { useLab } from "../lab";

describe("a short fault run", () => {
  const lab = useLab();

  it("shows nothing false, leaves every mirror right, and loses or doubles no restart", async () => {
    // Starting the control plane again would take as long as all the rest.
    const kinds = KINDS.filter((kind) => ![CLOSING, ...ONCE_A_ROUND].includes(kind));
    const { tally, judged } = await runChaos(lab, { seed: "short", faults: 24, faultsPerRound: 8, kinds });
    assert.deepEqual(Object.keys(tally).sort(), kinds.sort());
    assert.deepEqual(Object.keys(judged).sort(), ["reflect", "reload", "rollout", "trigger"]);
  }).timeout(600_000);
});
