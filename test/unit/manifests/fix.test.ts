import assert from "node:assert/strict";
import fc from "fast-check";
import { stringify } from "yaml";
import { planFix } from "../../../shared/manifests/lint/fix";
import { parseManifests } from "../../../shared/manifests/parse/parse";

const AUTO = 'reloader.stakater.com/auto: "true"';
const FIX = { key: "configmap.reloader.stakater.com/reload", value: "nginx" };
const ADDED = `${FIX.key}: nginx`;
const HEAD = "apiVersion: apps/v1\nkind: Deployment\n";

function fixed(text, fix = FIX, near = []) {
  const { start, end, text: inserted } = planFix(parseManifests(text).manifests[0], fix, near).edit;
  const offset = ({ line, character }) =>
    text.split("\n", line).reduce((sum, previous) => sum + previous.length + 1, character);
  return text.slice(0, offset(start)) + inserted + text.slice(offset(end));
}

describe("adding an annotation", () => {
  const cases = {
    "below its relatives, after their comment": [
      `metadata:\n    annotations:\n        ${AUTO} # why\n        team: a\n`,
      `metadata:\n    annotations:\n        ${AUTO} # why\n        ${ADDED}\n        team: a\n`,
    ],
    "on the pod template, if Reloader's keys are there": [
      `metadata:\n  annotations:\n    undrift.dev/x: a\nspec:\n  template:\n    spec: {}\n    metadata:\n      annotations:\n        ${AUTO}`,
      `metadata:\n  annotations:\n    undrift.dev/x: a\nspec:\n  template:\n    spec: {}\n    metadata:\n      annotations:\n        ${AUTO}\n        ${ADDED}`,
    ],
    "in flow style": [
      `metadata: {annotations: {${AUTO}}}\n`,
      `metadata: {annotations: {${AUTO}, ${ADDED}}}\n`,
    ],
    "after a block scalar": [
      "metadata:\n  annotations:\n    note: |\n      text\nspec: {}\n",
      `metadata:\n  annotations:\n    note: |\n      text\n    ${ADDED}\nspec: {}\n`,
    ],
    "where there are no annotations": [
      "metadata:\n  labels:\n    a: b\n\n# The pods.\nspec: {}\n",
      `metadata:\n  labels:\n    a: b\n  annotations:\n    ${ADDED}\n\n# The pods.\nspec: {}\n`,
    ],
    "to an empty key": [
      "metadata:\n  annotations:\n  name: a\n",
      `metadata:\n  annotations: { ${ADDED} }\n  name: a\n`,
    ],
    "to an empty mapping": ["metadata:\n  annotations: {}\n", `metadata:\n  annotations: {${ADDED}}\n`],
    "beside an alias, leaving the anchor alone": [
      `x: &a {${AUTO}}\nmetadata:\n  annotations: *a\n`,
      `x: &a {${AUTO}}\nmetadata:\n  annotations: { <<: *a, ${ADDED} }\n`,
    ],
    "in place of another value": [
      `metadata:\n  annotations:\n    ${FIX.key}: old # why\n`,
      `metadata:\n  annotations:\n    ${ADDED} # why\n`,
    ],
  };
  for (const [where, [before, after]] of Object.entries(cases)) {
    it(`writes it ${where}`, () => {
      assert.equal(fixed(HEAD + before), HEAD + after);
      const crlf = (text) => (HEAD + text).replaceAll("\n", "\r\n");
      assert.equal(fixed(crlf(before)), crlf(after));
    });
  }

  const twoLevels = (own, inner) =>
    `${HEAD}metadata: {annotations: {${own}}}\nspec: {template: {spec: {}, metadata: {annotations: {${inner}}}}}`;

  it("writes it at the level that Reloader reads", () => {
    const pause = "deployment.reloader.stakater.com/pause-period: 1m";
    assert.equal(fixed(twoLevels(pause, AUTO)), twoLevels(pause, `${AUTO}, ${ADDED}`));
    assert.equal(fixed(twoLevels(AUTO, AUTO)), twoLevels(`${AUTO}, ${ADDED}`, AUTO));
  });

  it("corrects a value at the level where the lint found it", () => {
    const key = "reloader.stakater.com/auto";
    const near = ["spec", "template", "metadata", "annotations", key];
    assert.equal(fixed(twoLevels(AUTO, `${key}: yes`), { key, value: "true" }, near), twoLevels(AUTO, AUTO));
  });

  it("keeps JSON as JSON", () => {
    const json = (annotations) =>
      JSON.stringify({ apiVersion: "v1", kind: "X", metadata: { annotations } }, null, 2);
    assert.equal(fixed(json({ a: "b" })), json({ a: "b", [FIX.key]: "nginx" }));
  });

  it("has nothing to do once it is there, or in a broken document", () => {
    for (const body of [`metadata: {annotations: {${ADDED}}}`, "metadata: {annotations: {a: b"]) {
      assert.equal(planFix(parseManifests(HEAD + body).manifests[0], FIX), undefined);
    }
  });

  it("sets exactly that value and changes nothing else, in any style", () => {
    const text = fc.oneof(
      fc.string(),
      fc.constantFrom("true", "no", "1.0", "a,b", "x\ny: z\n", "a\n\n", "null"),
    );
    const annotations = fc.option(fc.dictionary(fc.constantFrom("a", FIX.key, "undrift.dev/b"), text), {
      nil: undefined,
    });
    const style = fc.record({
      indent: fc.integer({ min: 2, max: 5 }),
      collectionStyle: fc.constantFrom("any", "flow"),
    });
    fc.assert(
      fc.property(annotations, text, style, (old, value, options) => {
        fc.pre(old?.[FIX.key] !== value);
        const object = (annotations) => ({
          apiVersion: "v1",
          kind: "X",
          metadata: { name: "a", annotations },
          z: 1,
        });
        const [after] = parseManifests(
          fixed(stringify(object(old), { ...options, compat: "yaml-1.1" }), { ...FIX, value }),
        ).manifests;
        assert.ok(after.isValid);
        assert.deepEqual(after.value, object({ ...old, [FIX.key]: value }));
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});
