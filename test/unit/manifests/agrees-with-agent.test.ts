import assert from "node:assert/strict";
import fc from "fast-check";
import { USER_ANNOTATIONS } from "../../../shared/features/annotation-help";
import { isPaused, PAUSED } from "../../../shared/features/common/annotations";
import { REFLECTS } from "../../../shared/features/reflect/annotations";
import { WORKLOAD_API_VERSIONS } from "../../../shared/kube/workloads";
import { diagnose } from "../../../shared/manifests/lint/lint";
import { parseManifests } from "../../../shared/manifests/parse/parse";
import { REASON_CATALOGS } from "../../../shared/protocol/reasons";
import { eventSource, sensor } from "../trigger/helpers";
import { VERDICTS } from "./agent-verdicts";

const SEEDED = { seed: 20261225, numRuns: 1000 };
const SWITCHES = ["true", "True", " true", "1", "yes", "false", "maybe", ""];
const TEXTS = [
  "",
  " ",
  ",",
  "(",
  "*",
  "team-*",
  "team-a",
  "shop",
  "name",
  "other",
  "shop/db",
  "a/b/c",
  "a b",
  "90",
  "-",
];

const PODS = [
  {},
  { envFrom: [{ configMapRef: { name: "name" } }] },
  { envFrom: [{ secretRef: { name: "name" } }] },
  { args: ["--configmap=shop/name"] },
  { resources: { limits: { memory: "1Gi" }, requests: { memory: "2Gi" } } },
].map((container) => ({ containers: [{ name: "app", ...container }] }));

const workloads = Object.entries(WORKLOAD_API_VERSIONS).flatMap(([kind, apiVersion]) =>
  PODS.map((spec) => ({
    apiVersion,
    kind,
    spec: kind === "CronJob" ? { jobTemplate: { spec: { template: { spec } } } } : { template: { spec } },
  })),
);
const workload = (kind, more) => {
  const base = workloads.filter((each) => each.kind === kind)[1];
  return { ...base, spec: { ...base.spec, ...more } };
};
const owners = [
  workload("StatefulSet", { updateStrategy: { type: "OnDelete" } }),
  { apiVersion: "nats.io/v1alpha2", kind: "NatsCluster", spec: { size: 3, tls: { serverSecret: "name" } } },
  ...[1, 2].map((numOfHosts) => ({
    apiVersion: "ray.io/v1",
    kind: "RayCluster",
    spec: { workerGroupSpecs: [{ groupName: "a", replicas: 2, numOfHosts, template: { spec: PODS[1] } }] },
  })),
];
const sources = [
  { apiVersion: "v1", kind: "ConfigMap", data: { "ca.crt": "a" } },
  { apiVersion: "v1", kind: "ConfigMap" },
  { apiVersion: "v1", kind: "Secret", data: { name: "YQ==" } },
  { apiVersion: "v1", kind: "Secret", type: "helm.sh/release.v1" },
];
const rare = [
  workload("CronJob", { suspend: true }),
  { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout", spec: { workloadRef: { name: "web" } } },
];

const R = "reflector.v1.k8s.emberstack.com/reflection";
const AUTO = { "reloader.stakater.com/auto": "true" };
/** For each feature, the objects that it reads, and annotations that work, to which others are added. */
const SUBJECTS = {
  reflect: {
    objects: sources,
    working: [{ [`${R}-allowed`]: "true" }, { [`${R}-allowed`]: "true", [`${R}-auto-enabled`]: "true" }],
  },
  reload: { objects: [...workloads, ...owners, ...rare, ...sources], working: [AUTO] },
  rollout: { objects: [...workloads, ...owners], working: [{ "undrift.dev/rollout": "true" }] },
};

/** These findings say that something is off because a person has turned it off. */
const TURNED_OFF = ["AutoOff", "NotAsked", "ReflectionOff", "CronJobSuspended", "SourceExcluded"];
const isIntended = ({ reason }, values) =>
  ["SourceIgnored", "Paused"].includes(reason) || (TURNED_OFF.includes(reason) && values.includes("false"));

function annotationsOf(feature) {
  const entries = USER_ANNOTATIONS.filter((help) => help.feature === feature).map(({ key, example }) =>
    fc.tuple(
      fc.constant(key),
      example === "true"
        ? fc.constantFrom(...SWITCHES)
        : fc.oneof(fc.constant(example), fc.constantFrom(...TEXTS)),
    ),
  );
  return fc.array(fc.oneof(...entries), { maxLength: 2 }).map(Object.fromEntries);
}

function manifestOf(base, own, onTemplate = {}) {
  const object = JSON.parse(
    JSON.stringify({ ...base, metadata: { namespace: "shop", name: "db", annotations: own } }),
  );
  const template = (object.spec?.jobTemplate ?? object).spec?.template;
  if (template) template.metadata = { annotations: onTemplate };
  return object;
}

const CATALOGUED = Object.values(REASON_CATALOGS).flatMap(({ diagnostics = {} }) => Object.keys(diagnostics));

function check(object) {
  const diagnostics = diagnose(parseManifests(JSON.stringify(object, null, 1)));
  for (const { code } of diagnostics) assert.ok(CATALOGUED.includes(code) && code !== "CheckFailed", code);
  return diagnostics;
}

describe("check, beside the agent's planners,", () => {
  for (const [feature, { objects, working }] of Object.entries(SUBJECTS)) {
    it(`reports whatever ${feature} would call an error or without effect`, () => {
      const seen = new Set();
      const annotations = annotationsOf(feature);
      const property = fc.property(
        fc.constantFrom(...objects),
        fc.constantFrom({}, ...working),
        annotations,
        fc.oneof({ arbitrary: fc.constant({}), weight: 3 }, annotations),
        (base, start, own, onTemplate) => {
          const object = manifestOf(base, { ...start, ...own }, onTemplate);
          const diagnostics = check(object);
          const errors = diagnostics.filter(({ severity }) => severity === "error");
          const verdicts = VERDICTS[feature](object);
          for (const verdict of verdicts) {
            const { state, reason, message } = verdict;
            seen.add(state);
            if (state === "in-sync" || state === "pending") continue;
            if (isIntended(verdict, [...Object.values(own), ...Object.values(onTemplate)])) continue;
            // The data of a mirror, or of a source that has none, may come from elsewhere.
            const isSure = state === "error" && (object.spec || (object.data && !own[REFLECTS]));
            assert.ok(
              (isSure ? errors : diagnostics).length > 0,
              `Only the agent says ${reason}: ${message}`,
            );
          }
          // An error fails a build, so the agent must agree with it. An operator may pass a pause period on.
          const states = verdicts.map(({ state }) => state);
          if (Object.keys(onTemplate).length > 0 || !states.includes("in-sync") || states.includes("error"))
            return;
          const unfounded = errors.filter(({ code }) => code !== "InvalidDuration" || !owners.includes(base));
          assert.deepEqual(
            unfounded.map(({ message }) => message),
            [],
          );
        },
      );
      fc.assert(property, SEEDED);
      assert.ok(seen.has("error") && seen.has("inactive"), `The agent said only ${[...seen]}.`);
    });
  }

  it("reports whatever trigger would refuse to run", () => {
    const hook = { port: "12000", endpoint: "/a", method: "POST" };
    const objects = [
      sensor(),
      eventSource({ webhook: { a: hook } }),
      eventSource({ calendar: { a: { interval: "1m" } } }),
    ];
    const pathsIn = (value, path) =>
      typeof value === "object"
        ? [path, ...Object.keys(value).flatMap((key) => pathsIn(value[key], [...path, key]))]
        : [path];
    let refused = 0;
    for (const base of objects) {
      for (const path of pathsIn(base.spec, ["spec"])) {
        for (const value of [undefined, null, "", "(", 1, true, [], {}]) {
          const object = manifestOf(base, {});
          path.slice(0, -1).reduce((parent, step) => parent[step], object)[path.at(-1)] = value;
          if (VERDICTS.trigger(JSON.parse(JSON.stringify(object))).length === 0) continue;
          refused++;
          assert.notDeepEqual(check(object), [], JSON.stringify(object));
        }
      }
    }
    assert.ok(refused > 100);
  });

  it("reports a pause that does not pause", () => {
    for (const value of [...SWITCHES, ...TEXTS].filter((each) => each !== "false")) {
      const annotations = { [PAUSED]: value };
      assert.equal(
        check(manifestOf(workloads[1], annotations)).length === 0,
        isPaused(annotations),
        JSON.stringify(value),
      );
    }
    assert.deepEqual(
      check(manifestOf(workloads[1], {}, { [PAUSED]: "true" })).map(({ code }) => code),
      ["NeverRead"],
    );
  });

  it("reports every key that a slip of one letter makes unknown to the agent", () => {
    const keys = USER_ANNOTATIONS.map(({ key }) => key);
    const slips = [
      (key, at) => key.slice(0, at) + key.slice(at + 1),
      (key, at) => key.slice(0, at) + key.charAt(at + 1) + key.charAt(at) + key.slice(at + 2),
      (key, at) => `${key.slice(0, at)}x${key.slice(at + 1)}`,
    ];
    const property = fc.property(
      fc.constantFrom(...keys),
      fc.constantFrom(...slips),
      fc.nat(99),
      (key, slip, at) => {
        const written = slip(key, at % key.length);
        fc.pre(!keys.includes(written));
        const messages = check(manifestOf(sources[0], { [written]: "true" })).map(({ message }) => message);
        assert.ok(
          messages.some((message) => message.includes("Did you mean") && message.includes(key)),
          written,
        );
      },
    );
    fc.assert(property, { ...SEEDED, examples: [[PAUSED, slips[1], 3]] });
  });
});
