import assert from "node:assert/strict";
import fc from "fast-check";
import { metaOf } from "../../../agent/engine/watch/meta";
import { writeFor } from "../../../agent/reflect/writes";
import { REFLECTOR_PREFIX as R } from "../../../shared/features/reflect/annotations";
import { planMirror } from "../../../shared/features/reflect/plan-mirror";
import { project } from "../../../shared/features/reflect/projection";

const TYPE = { apiVersion: "v1", kind: "ConfigMap" };
const target = { ...TYPE, namespace: "shop", name: "settings" };
const namespace = {
  name: "shop",
  exists: true,
  labels: {},
  terminating: false,
  excluded: false,
  own: false,
};

function stored(namespace, { metadata, ...rest }) {
  return {
    ...rest,
    metadata: { ...metadata, namespace, name: "settings", uid: namespace, resourceVersion: "1" },
  };
}
const projected = (object) => project(object, metaOf(object, TYPE));

function mergePatch(object, patch) {
  if (typeof patch !== "object") return patch;
  const entries = new Map(Object.entries(object ?? {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) entries.delete(key);
    else entries.set(key, mergePatch(entries.get(key), value));
  }
  return Object.fromEntries(entries);
}

const values = fc
  .array(
    fc.tuple(fc.constantFrom("a", "b", "c/d", "__proto__", "constructor"), fc.constantFrom("", "1", "2")),
  )
  .map(Object.fromEntries);

describe("the mirror planner", () => {
  const sources = fc.record({ data: values, binaryData: values, labels: values, copyLabels: fc.boolean() });
  const sourceFrom = ({ data, binaryData, labels, copyLabels }, rules = {}) => {
    const annotations = {
      [`${R}reflection-allowed`]: "true",
      [`${R}reflection-auto-enabled`]: "true",
      ...(copyLabels && { "undrift.dev/reflect-labels": "*" }),
      ...rules,
    };
    return projected(stored("infra", { data, binaryData, metadata: { labels, annotations } })).source;
  };
  const planFor = (source, live) => {
    const mirror = live && projected(live).mirror;
    const existing = mirror ? { is: "mirror", mirror, upstream: { is: "source", source } } : { is: "none" };
    return planMirror({ target, namespace, existing: existing, automaticSources: [source] });
  };

  it("reaches any content from any other in one write, and then plans none", () => {
    const property = fc.property(fc.array(sources, { minLength: 2, maxLength: 5 }), (versions) => {
      let live;
      for (const version of versions) {
        const source = sourceFrom(version);
        const { action } = planFor(source, live);
        const { data, binaryData, labels, copyLabels } = version;
        const content = { data, binaryData, labels: copyLabels ? labels : {}, annotations: {} };
        const body = action && JSON.parse(JSON.stringify(writeFor(action, content, target, new Date()).body));
        if (body) live = stored("shop", mergePatch(live, body));

        assert.deepEqual([live.data, live.binaryData], [version.data, version.binaryData]);
        assert.deepEqual(live.metadata.labels, version.copyLabels ? version.labels : {});
        assert.equal(planFor(source, live).action, undefined);
      }
    });
    fc.assert(property, { seed: 5, numRuns: 300 });
  });

  it("deletes only automatic mirrors, and copies only where the source allows it", () => {
    const upstreams = fc.constantFrom(
      "allowed",
      "refused",
      "frozen",
      "absent",
      "no-source",
      "excluded",
      "unseen",
    );
    const property = fc.property(
      sources,
      upstreams,
      fc.boolean(),
      fc.boolean(),
      (content, state, automatic, excluded) => {
        const list = { allowed: "shop", refused: "other", frozen: "shop,(" }[state];
        const source = list && sourceFrom(content, { [`${R}reflection-allowed-namespaces`]: list });
        const annotations = { [`${R}reflects`]: "infra/settings", [`${R}auto-reflects`]: String(automatic) };
        const { mirror } = projected(stored("shop", { data: { old: "x" }, metadata: { annotations } }));
        const upstream = source ? { is: "source", source } : { is: state, why: { state: "inactive" } };

        const existing = { is: "mirror", mirror, upstream };
        const { action, report } = planMirror({
          target,
          namespace: { ...namespace, excluded },
          existing: existing,
          automaticSources: [],
        });
        assert.equal(
          action?.type === "delete",
          automatic && ["refused", "absent", "no-source"].includes(state),
        );
        assert.equal(action?.type === "update", state === "allowed" && (automatic || !excluded));
        assert.ok(action || report, "doing nothing has a reason");
      },
    );
    fc.assert(property, { seed: 6, numRuns: 300 });
  });
});
