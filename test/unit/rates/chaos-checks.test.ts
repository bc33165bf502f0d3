import assert from "node:assert/strict";
import { assertNothingTold, assertOneRestartEach, assertWritesWithin } from "../../chaos/checks";

describe("the fault run's checks", () => {
  const restarts = (...pairs) =>
    assertOneRestartEach(
      "web",
      pairs.map(([generation, edit]) => ({ generation, edit })),
    );

  it("accept edits that share a restart, and versions that were not seen", () => {
    assert.doesNotThrow(() => restarts([1, 0], [1, 0], [2, 3], [4, 5]));
  });

  it("find a doubled restart, and a stamp that went back, among fewer restarts than edits", () => {
    assert.throws(() => restarts([1, 0], [2, 5], [3, 5]), /doubled/);
    assert.throws(() => restarts([1, 0], [2, 5], [3, 4], [4, 5]), /doubled/);
  });

  it("allow as many spare restarts as they are told to", () => {
    const steps = [1, 2, 3].map((generation) => ({ generation, edit: 4 }));
    assert.doesNotThrow(() => assertOneRestartEach("web", steps, 2));
    assert.throws(() => assertOneRestartEach("web", steps, 1), /doubled/);
  });

  it("find a write outside the agent's places, unless it was refused", () => {
    const check = (resource, namespace, code) => () =>
      assertWritesWithin([{ resource, namespace, code, summary: "it" }], { secrets: ["a"] });
    assert.doesNotThrow(check("secrets", "a", 200));
    assert.doesNotThrow(check("secrets", "b", 409));
    assert.throws(check("secrets", "b", 200), /foreign/);
    assert.throws(check("pods", "a", 201), /foreign/);
  });

  it("find a value, plain or anywhere in base64, and its digest", () => {
    const digest = "da39a3ee5e6b4b0d3255bfef95601890afd80709";
    const check = (text) => () => assertNothingTold([text], "never-tell-", [digest]);
    assert.doesNotThrow(check("keys=value"));
    const encoded = ["", "a", "ab"].map((before) => btoa(`${before}never-tell-1`));
    for (const text of ["is never-tell-1", ...encoded, digest]) assert.throws(check(text), /left the agent/);
  });
});
