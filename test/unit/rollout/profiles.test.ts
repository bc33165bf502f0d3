import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toJsonSchema } from "@valibot/to-json-schema";
import { loadProfiles } from "../../../agent/rollout/profile-file";
import { profileKind } from "../../../shared/features/rollout/model/profile-kind";
import { findHold } from "../../../shared/features/rollout/plan/gates";
import { ProfileFile } from "../../../shared/features/rollout/profile";
import { PROJECT_ROOT } from "../../lab/paths";
import { temporaryDirectory } from "../../lab/processes";
import { detector, ownerOf } from "./fixtures";

const CACHE = "- apiVersion: example.io/v1\n  kind: Cache\n";

function load(content) {
  const path = join(temporaryDirectory("profiles"), "profiles.yaml");
  writeFileSync(path, content);
  return loadProfiles(path);
}

function podWith(spec) {
  return { metadata: { name: "p", uid: "p", ownerReferences: [{ uid: "owner", controller: true }] }, spec };
}

describe("a profile file", () => {
  it("has a JSON Schema that matches the parser", () => {
    const schema = toJsonSchema(ProfileFile, { typeMode: "input", ignoreActions: ["check"] });
    const path = join(PROJECT_ROOT, "docs/rollout-profiles.schema.json");
    if (process.env.UPDATE_SCHEMA) writeFileSync(path, JSON.stringify(schema, null, 2));
    assert.deepEqual(
      JSON.parse(readFileSync(path, "utf8")),
      schema,
      "Run this test with UPDATE_SCHEMA=1, then format.",
    );
  });

  it("is as the manual shows it", () => {
    const [, example] = /```yaml\n(# yaml-language-server.*?)```/s.exec(
      readFileSync(join(PROJECT_ROOT, "docs/reference/rollout.md"), "utf8"),
    );
    assert.equal(load(example).at(-1).kind, "Cache");
  });

  it("is read the same however it was saved, and may be empty", () => {
    const saved = [
      `\uFEFF${CACHE.replaceAll("\n", "\r\n")}`,
      Buffer.from(`\uFEFF${CACHE}`, "utf16le"),
      `---\n${CACHE}---\n`,
      '[{"apiVersion": "example.io/v1", "kind": "Cache"}]',
    ];
    for (const content of saved) assert.deepEqual(load(content), load(CACHE));
    assert.deepEqual(load("# Nothing yet.\n"), loadProfiles(""));
  });

  it("replaces the built-in profile of a kind", () => {
    const profiles = load("- {apiVersion: nats.io/v1, kind: NatsCluster}");
    assert.deepEqual(
      profiles.map(({ apiVersion }) => apiVersion),
      ["ray.io/v1", "nats.io/v1"],
    );
  });

  const MISTAKES = [
    ["kind: Cache", /^expected a list of profiles$/],
    ["- kind: Cache", /^\[0\].apiVersion: missing$/],
    [`${CACHE}  sise: spec.size`, /^\[0\].sise: unknown key$/],
    [`${CACHE}  size: spec..size`, /^\[0\].size: expected a path/],
    [`${CACHE}  minSize: two`, /^\[0\].minSize: expected number, not "two"$/],
    [`${CACHE}  leader: a in b`, /^\[0\].leader: expected a label selector/],
    [`${CACHE}  fields: [{from: spec.a, rule: subset}]`, /^\[0\].fields\[0\].to: missing$/],
    [`${CACHE}  fields: [{from: spec.a, rule: equal}]`, /^\[0\].fields\[0\].rule: expected .*subset/],
    [
      `${CACHE}  fields: [{from: "spec.a*", to: spec, rule: subset}]`,
      /^\[0\].fields\[0\].from: only the rules hash and ignore/,
    ],
    [CACHE + CACHE, /^\[1\].kind: Cache.example.io has a profile already$/],
    [`${CACHE} size: [`, /at line 3/],
  ];
  for (const [content, message] of MISTAKES) {
    it(`is refused with ${message.source}`, () => assert.throws(() => load(content), { message }));
  }

  it("can describe an EtcdCluster", () => {
    const profile = load(`
      - apiVersion: etcd.database.coreos.com/v1beta2
        kind: EtcdCluster
        size: spec.size
        minSize: 3
        strictMinSize: true
        readyMembers: status.members.ready
        fields:
          - {from: spec.pod.resources, to: "spec.containers[etcd].resources", rule: resources}
          - {from: spec.pod.nodeSelector, to: spec.nodeSelector, rule: subset}
          - {from: "spec.pod.*", rule: hash}`).at(-1);
    const kind = profileKind(profile);
    const etcd = (pod) => ({ metadata: {}, spec: { size: 3, pod }, status: { members: { ready: ["a"] } } });
    const [look, pod] = [detector(kind), podWith({ containers: [{ name: "etcd" }] })];
    look(etcd({}), pod);
    assert.deepEqual(look(etcd({ nodeSelector: { disk: "ssd" }, busyboxImage: "b" }), pod), [
      "pod.nodeSelector.disk: pod none, spec ssd",
      "pod.busyboxImage: changed since the pod was made",
    ]);
    const hold = findHold(
      ownerOf(kind, etcd({})),
      [{ name: "b", ready: true }],
      { since: 0, settleMs: 0 },
      1,
    );
    assert.match(hold.message, /does not list b as a ready member/);
  });

  it("can describe a NatsStreamingCluster", () => {
    const profile = load(`
      - apiVersion: streaming.nats.io/v1alpha1
        kind: NatsStreamingCluster
        size: spec.size
        downtimeWhen: [spec.store=SQL, "!spec.config.storeDir"]
        fields:
          - {from: spec.template.spec, to: spec, rule: subset, except: ["containers[0]"]}
          - {from: "spec.template.spec.containers[0]", to: "spec.containers[stan]", rule: subset, except: [name, image, command]}
          - {from: spec.config, rule: hash}`).at(-1);
    const kind = profileKind(profile);
    const stan = (config) => ({
      metadata: {},
      spec: { config, template: { spec: { containers: [{ name: "x", workingDir: "/w" }] } } },
    });
    assert.deepEqual(detector(kind)(stan({}), podWith({ containers: [{ name: "stan" }] })), [
      "containers[0].workingDir: pod none, spec /w",
    ]);
    assert.deepEqual(
      [{}, { storeDir: "/data" }].map((config) => ownerOf(kind, stan(config)).needsDowntime),
      [true, false],
    );
  });
});
