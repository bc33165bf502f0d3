import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readValues } from "../../../shared/install/chart/values";

const read = (name) => readFileSync(join(__dirname, "../../../agent/deploy", name), "utf8");
const chart = Object.fromEntries(["values.yaml", "values.schema.json"].map((name) => [name, read(name)]));
const bomb = `a0: &a0 [x, x]\n${[...Array(30).keys()].map((n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n")}`;

describe("the values of an install", () => {
  it("may be the chart's own file, or nothing but comments", () => {
    assert.deepEqual(readValues(chart, chart["values.yaml"]), readValues(chart, "# none\n"));
  });

  it("are read as Helm reads them", () => {
    const values = readValues(chart, "dryRun: yes\nresources: { limits: null }");
    assert.deepEqual([values.dryRun, Object.keys(values.resources)], [true, ["requests"]]);
  });

  it("keep as text what Helm keeps as text", () => {
    const { affinity } = readValues(chart, "affinity: { a: [e1, ., 2024-01-01, 12:30, 1e3, .5] }");
    assert.deepEqual(affinity, { a: ["e1", ".", "2024-01-01", "12:30", 1000, 0.5] });
  });

  for (const [text, message] of [
    ["ha: { enable: true }", /at ha.enable: there is no such value/],
    ["monitoring: { alerts: true }", /monitoring needs the Helm chart/],
    ["namespaces: shop", /at namespaces: expected a list, not "shop"\./],
    ["namespaces: [Shop]", /at namespaces.0: expected the name of a namespace\./],
    ["namespaces: [a, a]", /at namespaces: "a" is listed twice\./],
    ["namespaces:", /at namespaces: it cannot be null\./],
    ["args: [v]", /at args.0: expected --FLAG or --FLAG=VALUE\./],
    ["args: [--dry-run]", /at args.0: this flag decides what the agent is granted/],
    [
      "triggers: { args: [--help] }",
      /at triggers.args.0: with this flag, the pod would never pass its probes/,
    ],
    ["files: { ..a: b }", /at files...a: expected the name of a file\./],
    ["image: { digest: a }", /at image.digest: expected sha256:HEX\./],
    [
      "image: { pullPolicy: a }",
      /at image.pullPolicy: expected one of Always, IfNotPresent, Never, not "a"\./,
    ],
    ["ha: { replicas: 1 }", /at ha.replicas: it must be >= 2\./],
    ["podLabels: { a/b: 1 }", /at podLabels.a\/b: expected a string, not 1\./],
    ["rbac: { extraRules: [{ verbs: get }] }", /at rbac.extraRules.0.verbs: expected a list, not "get"\./],
    ["global: {}", /global needs the Helm chart/],
    ["affinity: &a { b: *a }", /not YAML/],
    ["- a", /must be a map/],
    ["a: [", /not YAML/],
    [bomb, /not YAML/],
    ["#".repeat(100_001), /larger than 100 kB/],
  ]) {
    it(`are refused for ${JSON.stringify(text.slice(0, 30))}`, () =>
      assert.throws(() => readValues(chart, text), message));
  }
});
