import assert from "node:assert/strict";
import { Engine } from "../../../agent/engine/engine";
import { createFeatures } from "../../../agent/features";
import { parseOptions } from "../../../agent/options";
import { createLog } from "../../../shared/util/log";

describe("reload: set-up beside rollout", () => {
  /** The names of the controllers of an engine that is never started. */
  function controllersOf(args, reorder = (features) => features) {
    const { features, flags, settings } = parseOptions(createFeatures(), args, {});
    const engine = new Engine(
      { credentials: {} },
      settings,
      createLog("error", "text", () => {}),
    );
    for (const feature of reorder(features)) feature.setUp(engine, flags);
    return engine.controllers.map(({ name }) => name).sort();
  }

  it("reloads the kinds that have a profile, in whichever order the two are set up", () => {
    const args = ["--features=reload,rollout"];
    assert.ok(controllersOf(args).includes("reload-natscluster"));
    assert.deepEqual(
      controllersOf(args, (features) => features.toReversed()),
      controllersOf(args),
    );
  });

  it("leaves those kinds out if rollout does not run", () =>
    assert.ok(!controllersOf(["--features=reload"]).includes("reload-natscluster")));
});
