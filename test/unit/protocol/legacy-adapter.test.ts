import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  MISSING_SOURCE_RULE,
  mirrorFieldDetail,
  ruleDetail,
  withOnlyKeys,
  withoutRestart,
} from "../../../shared/protocol/details";
import { FINDING_FIELDS } from "../../../shared/protocol/finding-fields";
import { parseMessage } from "../../../shared/protocol/messages";
import { finding, NOW, ref, snapshot } from "../client/fixtures";

/** Recorded from the stream of the agent of release 0.1.0. */
const RECORDED = readFileSync(join(__dirname, "findings-0.1.0.jsonl"), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

const oldSnapshot = (findings) => snapshot({ typedFields: undefined, findings });
const received = (message) => parseMessage(JSON.stringify(message)).findings;
const recorded = (namespace, name) =>
  RECORDED.find(({ object }) => object.namespace === namespace && object.name === name);

function fieldsOf(sent) {
  const [adapted] = received(oldSnapshot([sent]));
  return Object.fromEntries(Object.entries(adapted).filter(([name]) => name in FINDING_FIELDS));
}

describe("a finding from a 0.1.0 agent", () => {
  it("gains a source's rule, keys and count of mirrors", () =>
    assert.deepEqual(fieldsOf(recorded("home", "db")), {
      rule: 'it is mirrored into each namespace that fits reflection-auto-namespaces "away"; only these keys count: tls.*, user',
      mirroredKeys: ["tls.*", "user"],
      mirrors: { total: 2, inSync: 1 },
    }));

  it("gains the keys in which a mirror differs, and the rule of a declared one", () => {
    assert.deepEqual(fieldsOf(recorded("away", "db")), {
      mirrorDifferences: [
        { part: "data", key: "tls.crt" },
        { part: "labels", key: "example.com/tier" },
      ],
    });
    assert.deepEqual(fieldsOf(recorded("home", "copy")), {
      rule: "it names its source in its own reflects annotation",
    });
  });

  it("gains the changed sources that its message names, and none whose name only begins theirs", () =>
    assert.deepEqual(
      fieldsOf(recorded("home", "web")).changedSources.map(({ name }) => name),
      ["ab", "b", "c"],
    ));

  it("gains what a change to each source does", () => {
    const rule =
      "a change restarts it, because the pods use it and auto is true; only these keys count: user";
    assert.deepEqual(fieldsOf(recorded("home", "picky")), {
      effects: [
        { source: ref("Secret home/db"), restarts: true, rule, keys: ["user"] },
        { source: ref("Secret home/gone"), restarts: false, rule: MISSING_SOURCE_RULE, keys: ["user"] },
      ],
    });
    assert.equal(fieldsOf(recorded("home", "deaf")).effects[0].restarts, false);
  });

  it("has no restart if the workload is exempt, and no changed source if it only names one", () => {
    const web = recorded("home", "web");
    const restarts = (reason) => fieldsOf({ ...web, state: "inactive", reason }).effects[0].restarts;
    assert.deepEqual(["WebhookOnly", "NoBaselines"].map(restarts), [false, true]);
    assert.equal(fieldsOf({ ...web, reason: "OnlyInArguments" }).changedSources, undefined);
  });

  it("gains the fields in which pods differ", () => {
    const bus = recorded("home", "bus");
    assert.deepEqual(fieldsOf(bus).podDifferences, [
      {
        field: "limits.memory",
        description: "pod 512Mi, spec 700Mi",
        values: { pod: "512Mi", spec: "700Mi" },
        pods: [],
      },
      { field: "pod.natsEnv[TOKEN].value", description: "the values differ", pods: [] },
    ]);
    assert.deepEqual(
      fieldsOf({ ...bus, details: ["A lint.", "workers: image: changed since the pod was made"] }),
      {
        podDifferences: [
          { group: "workers", field: "image", description: "changed since the pod was made", pods: [] },
        ],
      },
    );
  });

  it("keeps all that was sent, in a delta as in a snapshot", () => {
    const adapted = received({ v: 1, seq: 1, at: NOW, type: "delta", findings: RECORDED });
    assert.deepEqual(adapted, received(oldSnapshot(RECORDED)));
    assert.deepEqual(
      adapted,
      RECORDED.map((sent) => ({ ...sent, ...fieldsOf(sent) })),
    );
  });
});

describe("a finding from a newer agent", () => {
  it("is not parsed", () => assert.deepEqual(received(snapshot({ findings: RECORDED })), RECORDED));

  it("has its detail lines in the forms that a 0.1.0 client parses", () => {
    const details = [ruleDetail(withOnlyKeys("anywhere", ["a"])), mirrorFieldDetail("annotations", "a.b/c")];
    assert.deepEqual(fieldsOf(finding("Secret a/db", { details })), {
      rule: "anywhere; only these keys count: a",
      mirroredKeys: ["a"],
      mirrors: { total: 3, inSync: 3 },
      mirrorDifferences: [{ part: "annotations", key: "a.b/c" }],
    });
    const source = ref("Secret a/db");
    const workload = { feature: "reload", related: [source], details: [withoutRestart(source, "it is off")] };
    assert.deepEqual(fieldsOf(finding("Deployment a/web", workload)).effects, [
      { source, restarts: false, rule: "a change restarts nothing, because it is off" },
    ]);
  });
});
