import assert from "node:assert/strict";
import { checkFlag } from "../../../agent/dry-run";
import { planHandOver } from "../../../agent/migrate/argo";
import { actsIn, recognizePredecessor } from "../../../agent/migrate/predecessor";
import { translateToValues } from "../../../agent/migrate/values";

const RELOADER = "ghcr.io/stakater/reloader:v1.4.21";
const REFLECTOR = "emberstack/kubernetes-reflector:10.0.63";

const pod = (image, container = {}, { labels = {}, phase = "Running", namespace = "tools" } = {}) =>
  recognizePredecessor("Pod", {
    metadata: { namespace, name: "old", labels },
    spec: { containers: [{ image, ...container }] },
    status: { phase },
  });

describe("a predecessor", () => {
  for (const [image, labels, tool] of [
    [RELOADER, {}, "Reloader"],
    ["mirror.example.com:5000/stakater/reloader@sha256:00", {}, "Reloader"],
    ["mirror.example.com/reloader:v1", { provider: "stakater" }, "Reloader"],
    [REFLECTOR, {}, "Reflector"],
    ["ghcr.io/external-secrets/reloader:v1", { "app.kubernetes.io/name": "reloader" }, undefined],
    ["natsio/nats-server-config-reloader:0.14", {}, undefined],
    ["stakater/forecastle:v1", { provider: "stakater" }, undefined],
  ]) {
    it(`with the image ${image} is ${tool ?? "none"}`, () =>
      assert.equal(pod(image, {}, { labels })?.tool, tool));
  }

  it("is none once it has ended, or has been scaled to nothing", () => {
    assert.equal(pod(REFLECTOR, {}, { phase: "Succeeded" }), undefined);
    const template = { spec: { containers: [{ image: RELOADER }] } };
    const scaled = (replicas) =>
      recognizePredecessor("Deployment", {
        metadata: {},
        spec: { replicas: 0, template },
        status: { replicas },
      });
    assert.deepEqual([scaled(1)?.tool, scaled(0)], ["Reloader", undefined]);
  });

  const own = { name: "KUBERNETES_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } };
  for (const [container, namespaces] of [
    [{}, ["a", "b", "tools"]],
    [{ args: ["--namespaces", "a", '--namespaces="b"'], env: [own] }, ["a", "b"]],
    [{ env: [own] }, ["tools"]],
    [{ args: ["--namespaces-to-ignore=a"] }, ["b", "tools"]],
  ]) {
    it(`with ${JSON.stringify(container)} acts in ${namespaces}`, () => {
      assert.deepEqual(
        ["a", "b", "tools"].filter((name) => actsIn(pod(RELOADER, container), name)),
        namespaces,
      );
    });
  }
});

describe("the equal values", () => {
  const scoped = pod(RELOADER, {
    args: ["--namespaces=a,b", "--namespaces-to-ignore=a", "--webhook-url=https://example.com/key"],
  });

  it("name a setting of Reflector's that they cannot read", () => {
    const env = [{ name: "ES_Reflector__Watcher__ExcludedNamespaces", valueFrom: { configMapKeyRef: {} } }];
    assert.match(
      translateToValues([pod(REFLECTOR, { env })], checkFlag).notes.join(),
      /Left out: .*ExcludedNamespaces/,
    );
  });

  it("take Reloader's scope, and say when the agent will not see Reloader", () => {
    const { values, notes } = translateToValues([scoped], checkFlag);
    assert.deepEqual(values, {
      features: { reflect: false, reload: true },
      namespaces: ["a", "b"],
      args: ["--webhook-url=COPY-FROM-RELOADER"],
    });
    assert.match(notes.at(-1), /will not stand by/);
  });

  it("turn that scope into a filter that the agent takes, if Reflector needs the whole cluster", () => {
    const { values } = translateToValues([scoped, pod(REFLECTOR)], checkFlag);
    assert.equal(values.namespaces, undefined);
    assert.equal(values.args.at(-1), "--namespace-selector=kubernetes.io/metadata.name in (a,b)");
    checkFlag(values.args.at(-1));
  });

  it("name a second Reloader", () => {
    const { notes } = translateToValues([pod(RELOADER), pod(RELOADER, {}, { namespace: "team" })], checkFlag);
    assert.deepEqual(notes, ["Pod team/old is another Reloader. Its settings are not in these values."]);
  });
});

describe("the hand-over from Argo Events", () => {
  const metadata = (name, finalizer) => ({ namespace: "ci", name, finalizers: ["other", finalizer] });
  const source = (name, spec = { calendar: { tick: { interval: "1h" } } }) => ({
    metadata: metadata(name, "eventsource-controller"),
    spec,
  });
  const sensor = (name, sources) => ({
    metadata: metadata(name, "sensor-controller"),
    spec: {
      dependencies: sources.map((eventSourceName) => ({
        name: eventSourceName,
        eventSourceName,
        eventName: "tick",
      })),
      triggers: [{ template: { name: "log", log: {} } }],
    },
  });

  it("leaves with Argo all that is joined to something unsupported, and moves Sensors first", () => {
    const { objects, steps } = planHandOver({
      services: [],
      eventSources: [source("kafka", { kafka: { tick: {} } }), source("shared"), source("clock")],
      sensors: [sensor("far", ["shared"]), sensor("both", ["kafka", "shared"]), sensor("free", ["clock"])],
    });
    assert.deepEqual(
      objects.filter(({ runnable }) => runnable).map(({ object }) => object.name),
      ["free", "clock"],
    );
    assert.match(
      objects.find(({ object }) => object.name === "kafka").obstacles[0],
      /kafka is not supported/,
    );
    assert.match(steps[2], /^kubectl patch sensors.argoproj.io free -n ci .*finalizers\/1/);
    assert.match(steps[3], /^kubectl patch eventsources.argoproj.io clock /);
  });
});
