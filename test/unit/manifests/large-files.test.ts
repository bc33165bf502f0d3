import assert from "node:assert/strict";
import { Session } from "node:inspector/promises";
import { diagnose } from "../../../shared/manifests/lint/lint";
import { parseManifests } from "../../../shared/manifests/parse/parse";

const AUTO = "reloader.stakater.com/auto";
const times = (size, item) => Array.from({ length: size }, (_, n) => item(n));
const list = (kind, size, item) =>
  JSON.stringify({ apiVersion: "v1", kind, items: times(size, item) }, null, 1);
const configMap = (n, annotations = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: `c${n}`, annotations },
});

const FILES = {
  "a list in which every object has a misplaced annotation": (size) =>
    list("List", size, (n) => configMap(n, { [AUTO]: "true" })),
  "a list as the API server sends it": (size) =>
    list("ConfigMapList", size, (n) => ({ metadata: { name: `c${n}` } })),
  "a list of things that have no kind": (size) => list("List", size, (n) => ({ name: `c${n}` })),
  "documents that each have a misplaced annotation": (size) =>
    times(size, (n) => JSON.stringify(configMap(n, { [AUTO]: "true" }))).join("\n---\n"),
  "a mapping with a mistake under every key": (size) =>
    times(size, (n) => `c${n}: { annotations: { ${AUTO}: true } }`).join("\n"),
};

describe("the work of checking a file", () => {
  const session = new Session();
  before(async () => {
    session.connect();
    await session.post("Profiler.enable");
    await session.post("Profiler.startPreciseCoverage", { callCount: true });
  });
  after(async () => {
    await session.post("Profiler.stopPreciseCoverage");
    session.disconnect();
  });

  /** V8 counts the calls of every function, which unlike time does not depend on the machine. */
  async function callsToCheck(text) {
    await session.post("Profiler.takePreciseCoverage");
    diagnose(parseManifests(text));
    const { result } = await session.post("Profiler.takePreciseCoverage");
    return result
      .filter(({ url }) => /[\\/]shared[\\/]/.test(url))
      .flatMap(({ functions }) => functions)
      .reduce((calls, { ranges }) => calls + ranges[0].count, 0);
  }

  for (const [what, file] of Object.entries(FILES)) {
    it(`grows only in proportion to ${what}`, async () => {
      const [small, large] = [await callsToCheck(file(200)), await callsToCheck(file(800))];
      assert.ok(small > 200, "Calls are not being counted.");
      assert.ok(large < 4.5 * small, `Four times the size took ${large} calls in place of ${small}.`);
    });
  }
});

describe("a list as the API server sends it", () => {
  it("gives its items their type, so that they get the checks of their kind", () => {
    const file = parseManifests(
      list("ConfigMapList", 1, () => ({ metadata: { name: "a", annotations: { [AUTO]: "true" } } })),
    );
    assert.deepEqual(file.manifests[0].ref, { apiVersion: "v1", kind: "ConfigMap", name: "a" });
    assert.deepEqual(
      diagnose(file).map(({ code }) => code),
      ["NeverRead"],
    );
  });
});
