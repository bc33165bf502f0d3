import assert from "node:assert/strict";
import { adoptKubectlFields } from "../../../shared/install/objects/adoption";
import { abandonedPauses } from "../../../shared/install/pauses/scope";
import { overlapping } from "../../../shared/install/preflight/overlap";

describe("the pause periods that an upgrade must end", () => {
  for (const [before, after, expected] of [
    ["", "", undefined],
    ["namespaces: [a]", "", undefined],
    ["namespaces: [a]", "namespaces: [a, b]", undefined],
    ["dryRun: true", "features: { reload: false }", undefined],
    ["namespaces: [a, b]", "namespaces: [b, c]", { namespaces: ["a"] }],
    ["args:", "namespaces: [a]", { namespaces: [], except: ["a"] }],
    ["namespaces: [a]", "features: { reload: false }", { namespaces: ["a"] }],
    ["", "args: [--pause-deployment-time-annotation=example.com/at]", { namespaces: [] }],
  ]) {
    it(`from "${before}" to "${after}" are ${JSON.stringify(expected) ?? "none"}`, () => {
      const pausedAtKey = "deployment.reloader.stakater.com/paused-at";
      assert.deepEqual(abandonedPauses(before, after), expected && { ...expected, pausedAtKey });
    });
  }
});

describe("another installation", () => {
  const agent = (namespace, args) => ({
    metadata: { namespace },
    spec: { template: { spec: { containers: [{ args: args.split(" ") }] } } },
  });
  const planned = agent("new", "--features=reflect,reload --namespaces=a,b");

  for (const [args, overlaps] of [
    ["--features=reload", true],
    ["--features=reload --namespaces=b,c", true],
    ["--features=reload --namespaces=c", false],
    ["--features=trigger --namespaces=a", false],
    ["--features=reload --dry-run", false],
  ]) {
    it(`with ${args} ${overlaps ? "overlaps" : "is apart"}`, () =>
      assert.deepEqual(overlapping([planned], [agent("old", args)]), overlaps ? ["old"] : []));
  }
});

describe("the fields that kubectl applied", () => {
  const entry = (manager, operation, fields) => ({ manager, operation, fieldsV1: { "f:spec": fields } });
  const ours = entry("undrift-install", "Apply", { "f:a": {} });
  const restart = entry("kubectl-rollout", "Update", { "f:c": {} });

  it("join the installer's own, and those of others stay theirs", () => {
    assert.deepEqual(adoptKubectlFields([ours, entry("kubectl", "Apply", { "f:b": {} }), restart]), [
      restart,
      entry("undrift-install", "Apply", { "f:a": {}, "f:b": {} }),
    ]);
    assert.equal(adoptKubectlFields([ours, restart]), undefined);
  });
});
