import assert from "node:assert/strict";
import { completionsAt, describeHelp, helpAt } from "../../../extension/authoring/help";
import { ANNOTATIONS } from "../../../shared/features/annotation-help";

const AUTO = "reloader.stakater.com/auto";

/** `|` marks the cursor, in the last line. */
function complete(text) {
  const lines = text.replace("|", "").split("\n");
  return completionsAt((index) => lines[index], lines.length - 1, text.split("\n").at(-1).indexOf("|"));
}

describe("help with annotations", () => {
  it("explains every key under the pointer, and no longer or shorter one", () => {
    for (const { key } of ANNOTATIONS) {
      const { start, end, help } = helpAt(`  { "${key}": x }`, 9);
      assert.deepEqual([start, end, help.key], [5, 5 + key.length, key]);
    }
    assert.equal(helpAt(`  ${AUTO}-x: a`, 4), undefined);
    assert.match(describeHelp(helpAt(AUTO, 0).help), /^Restarts .* Read on a workload.*"true"\.$/);
  });

  const cases = {
    "on an empty line": ["annotations:\n  |", [2, 2, "true"]],
    "over a half-typed key": [
      "podAnnotations:\n  a: b\n# note\n{{- end }}\n  reloader.st|ak",
      [2, 15, "true"],
    ],
    "without a value where there is one": ["annotations:\n  rel|: x", [2, 5, undefined]],
    "inside quotes": ['"annotations": {\n  "rel|"', [3, 6, undefined]],
    "nowhere in a value": ["annotations:\n  a: rel|"],
    "nowhere under labels": ["annotations:\n  a: b\nlabels:\n  rel|"],
    "nowhere beside annotations": ["- annotations: {}\n  rel|"],
  };
  for (const [where, [text, expected]] of Object.entries(cases)) {
    it(`completes ${where}`, () => {
      const found = complete(text).find(({ help }) => help.key === AUTO);
      assert.deepEqual(found && [found.start, found.end, found.value], expected);
    });
  }

  it("does not offer what only programs write", () => {
    assert.ok(!complete("annotations:\n  |").some(({ help }) => help.key.endsWith("/reflected-at")));
  });
});
