import assert from "node:assert/strict";
import { objectsMadeBy, objectsNamed } from "../../../shared/manifests/match/known-objects";
import { finding, NOW, ref, viewOf } from "../client/fixtures";

describe("the index of findings", () => {
  const source = ref("Secret a/db");
  const [one, two] = ["b", "c"].map((namespace) =>
    finding(`Secret ${namespace}/db`, { parent: source, related: [source] }),
  );

  it("follows the stream", () => {
    const { status } = viewOf({ findings: [one, two] });
    const namespaces = () =>
      objectsNamed(status.findings, ref("Secret d*"))
        .map(({ namespace }) => namespace)
        .sort();
    assert.deepEqual(namespaces(), ["a", "b", "c"]);
    assert.deepEqual(status.findings.mentioning(source), [one, two]);

    const changed = { ...two, state: "drifted" };
    status.apply({ type: "delta", seq: 1, at: NOW, removedFindings: [one.id], findings: [changed] });
    assert.deepEqual(status.findings.mentioning(source), [changed]);
    assert.deepEqual(status.findings.findingsOn(source), []);
    assert.deepEqual(status.findings.findingsOn(one.object), []);
    assert.deepEqual(namespaces(), ["a", "c"]);
  });

  it("gives a finding once, also if it refers to its own object", () => {
    const cycle = finding("Secret a/db", { parent: source, related: [source] });
    assert.deepEqual(viewOf({ findings: [cycle] }).status.findings.mentioning(source), [cycle]);
  });

  it("finds a workload by a changed source that its related objects leave out", () => {
    const web = finding("Deployment a/web", { changedSources: [source] });
    assert.deepEqual(viewOf({ findings: [web] }).status.findings.mentioning(source), [web]);
  });

  it("finds an object in the written namespace or in none, and of the written kind alone", () => {
    const others = [finding("ConfigMap b/db"), finding("Node db")];
    const { findings } = viewOf({ findings: [one, two, ...others] }).status;
    assert.deepEqual(objectsNamed(findings, ref("Secret b/db")), [one.object]);
    assert.deepEqual(objectsNamed(findings, source), [source]);
    assert.deepEqual(objectsNamed(findings, ref("Node b/db")), [ref("Node db")]);
    assert.deepEqual(objectsNamed(findings, ref("Secret z/db")), []);
  });

  it("finds objects by the name of what made them", () => {
    const web = finding("Deployment a/web", { origin: { owner: ref("Shop a/store") } });
    const { findings } = viewOf({ findings: [one, web] }).status;
    const made = () => objectsMadeBy(findings, "st*").map((making) => making.finding);
    assert.deepEqual(made(), [web]);
    findings.delete(web.id);
    assert.deepEqual(made(), []);
  });
});
