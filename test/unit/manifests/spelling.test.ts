import assert from "node:assert/strict";
import { checkSpelling } from "../../../shared/manifests/parse/spelling";

describe("the spelling check", () => {
  const AUTO = "reloader.stakater.com/auto";
  const cases = {
    "two swapped letters in the name": ["reloader.stakater.com/atuo", AUTO],
    "two swapped letters in the domain": ["relaoder.stakater.com/auto", AUTO],
    "two swapped letters in our own domain": ["undirft.dev/rollout", "undrift.dev/rollout"],
    "a misspelled stop button": ["undirft.dev/paused", "undrift.dev/paused"],
    "our name under another domain": ["undrift.io/paused", "undrift.dev/paused"],
    "a dot in place of the slash": ["undrift.dev.paused", "undrift.dev/paused"],
    "our name as a plain key": ["undrift.yaml", undefined],
    capitals: ["Reloader.Stakater.com/Auto", AUTO],
    "three edits in a known domain": ["reloader.stakater.com/automat", AUTO],
    "four edits in a known domain": ["reloader.stakater.com/automate", undefined],
    "three edits in another domain": ["unlift.dev/rollouts", undefined],
    "the right name under a wrong subdomain": [
      "deployment.reloader.stakater.com/search",
      "reloader.stakater.com/search",
    ],
  };
  for (const [what, [key, meant]] of Object.entries(cases)) {
    it(`suggests ${meant ?? "nothing"} for ${what}`, () => assert.equal(checkSpelling(key)?.meant, meant));
  }
});
