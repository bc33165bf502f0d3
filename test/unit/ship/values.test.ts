import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readValues } from "../../../shared/install/chart/values";

const defaults = readFileSync(join(__dirname, "../../../agent/deploy/values.yaml"), "utf8");
const bomb = `a0: &a0 [x, x]\n${[...Array(30).keys()].map((n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n")}`;

describe("the values of an install", () => {
  it("may be the chart's own file, or nothing but comments", () => {
    assert.deepEqual(readValues(defaults, defaults), readValues(defaults, "# none\n"));
  });

  it("are read as Helm reads them", () => {
    const values = readValues(defaults, "dryRun: yes\nresources: { limits: null }");
    assert.deepEqual([values.dryRun, Object.keys(values.resources)], [true, ["requests"]]);
  });

  for (const [text, message] of [
    ["ha: { enable: true }", /at ha.enable: there is no such value/],
    ["monitoring: { alerts: true }", /monitoring needs the Helm chart/],
    ["namespaces: shop", /at namespaces/],
    ["- a", /must be a map/],
    ["a: [", /not YAML/],
    [bomb, /not YAML/],
    ["#".repeat(100_001), /larger than 100 kB/],
  ]) {
    it(`are refused for ${JSON.stringify(text.slice(0, 30))}`, () =>
      assert.throws(() => readValues(defaults, text), message));
  }
});
