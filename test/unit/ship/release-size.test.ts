import assert from "node:assert/strict";
import { createCipheriv } from "node:crypto";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkReleaseSizes } from "../../../scripts/package-chart";
import AGENT_FILES from "../../../shared/install/chart/agent-files.json";
import { readChartAssets } from "../../../shared/install/chart/assets";
import { HELM_PACKING } from "../../../shared/install/chart/bundle";
import { PROJECT_ROOT } from "../../lab/paths";
import { temporaryDirectory } from "../../lab/processes";

/** The chart, with files of these sizes that no compression makes smaller. */
function chartWith(sizes) {
  const root = temporaryDirectory("chart");
  cpSync(join(PROJECT_ROOT, "agent/deploy"), join(root, "agent/deploy"), { recursive: true });
  mkdirSync(join(root, "dist"));
  const noise = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
  for (const { name } of AGENT_FILES)
    writeFileSync(join(root, "dist", name), noise.update(Buffer.alloc(sizes[name] ?? 10)));
  return readChartAssets(root, { ...HELM_PACKING, quality: 1 });
}

describe("packaging the chart", () => {
  it("has room for an agent of 550 kB, although two namespaces get it", async () => {
    checkReleaseSizes(await chartWith({ "agent.js": 550_000 }));
  });

  it("fails when either Helm release has lost its margin", async () => {
    for (const [file, release] of Object.entries({ "agent.js": "agents", "lua.wasm": "scripts" })) {
      const assets = await chartWith({ [file]: 680_000 });
      assert.throws(() => checkReleaseSizes(assets), new RegExp(`release of the ${release} would take 9`));
    }
  });
});
