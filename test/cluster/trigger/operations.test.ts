import assert from "node:assert/strict";
import { allow, configMap, eventually, manifest, uniqueName, until, useLab } from "../../lab";
import {
  ARGO,
  CONFIG_MAPS,
  conditionOf,
  findingAfter,
  from,
  hasLine,
  k8s,
  NO_JITTER,
  PUSH,
  startTriggerAgent,
  tenantOf,
} from "./helpers";

const VOLUME = { capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path: "/srv" } };
const GOOSE = { apiVersion: "farm.example.com/v1", kind: "Goose", plural: "geese", scope: "Cluster" };
const OPERATIONS = ["create", "update", "patch", "delete"];

describe("k8s triggers", () => {
  const lab = useLab();
  let agent;
  let tenant;

  before(async () => {
    await lab.installCrd(GOOSE);
    await lab.installCrd({ apiVersion: ARGO, kind: "Workflow", plural: "workflows" });
    agent = await startTriggerAgent(lab);
    const rules = [
      CONFIG_MAPS,
      allow(
        "get create update patch delete",
        "persistentvolumes *.farm.example.com *.zoo.example.com workflows.argoproj.io",
      ),
    ];
    tenant = await tenantOf(lab, agent, rules, { everywhere: true });
    await tenant.hooks("push", ...OPERATIONS);
  });

  const kinds = [
    { apiVersion: "v1", kind: "ConfigMap" },
    { apiVersion: "v1", kind: "PersistentVolume", spec: VOLUME },
    { apiVersion: GOOSE.apiVersion, kind: "Goose" },
  ];
  for (const type of kinds) {
    it(`create, update, patch and delete a ${type.kind}`, async () => {
      const name = uniqueName("thing");
      const resource = { ...type, metadata: { name } };
      const target = { ...type, name, namespace: type.kind === "ConfigMap" ? tenant.namespace : undefined };
      const sensor = await tenant.sensor(name, {
        dependencies: OPERATIONS.map((operation) => ({ ...PUSH, name: operation, eventName: operation })),
        triggers: OPERATIONS.map((operation) => {
          const note = from(
            { dependencyName: operation, dataKey: "body.note" },
            `metadata.annotations.${operation}`,
          );
          return {
            template: { ...k8s(operation, operation, resource, [note]).template, conditions: operation },
          };
        }),
      });
      const fire = async (operation, note, result) => {
        await findingAfter(agent, sensor, { summary: result }, () => tenant.post({ note }, operation));
        return (await lab.kube.find(target))?.metadata;
      };

      assert.equal((await fire("create", "a", /last created/)).labels["events.argoproj.io/sensor"], name);
      assert.deepEqual((await fire("update", "b", /last updated/)).annotations, { create: "a", update: "b" });
      await fire("update", "b", /already up to date$/);
      assert.deepEqual((await fire("patch", "c", /last patched/)).annotations, {
        create: "a",
        update: "b",
        patch: "c",
      });
      await fire("create", "d", /create failed: .* already exists$/);

      await findingAfter(agent, sensor, { state: "in-sync" }, () =>
        lab.kube.patch(sensor, { spec: { replicas: 1 } }),
      );
      for (const creator of ["update", "patch"]) {
        await fire("delete", "", /last deleted/);
        await lab.kube.gone(target);
        await fire("delete", "", new RegExp(`last found ${type.kind} \\S+ already absent$`));
        const made = await fire(creator, "e", /last created/);
        assert.deepEqual([made.annotations, made.labels], [{ [creator]: "e" }, undefined]);
      }
      assert.equal((await fire("patch", "f", /last patched/)).annotations.patch, "f");
      await fire("delete", "", /last deleted/);
    });
  }

  it("tell an absent object from an absent namespace", async () => {
    const apply = { patchStrategy: "application/apply-patch+yaml" };
    const sensor = await tenant.sensor("absent", {
      triggers: [
        k8s("hashed", "delete", configMap(`${tenant.namespace}/build-${"0a".repeat(20)}`)),
        k8s("homeless", "patch", configMap("nowhere/a"), [], apply),
      ],
    });
    await tenant.post({});
    await agent.finding(sensor, {
      message: /homeless failed: .* 404 NotFound: namespaces "nowhere" not found/,
      details: hasLine(/^hashed: .* already absent$/),
    });
    await lab.kube.delete(sensor);
  });

  it("edit a live object, and keep the rest of it", async () => {
    const live = await lab.kube.apply(
      configMap(`${tenant.namespace}/live`, { kept: "yes" }, { annotations: { other: "x" } }),
    );
    const parameters = [
      from("body.build", "metadata.annotations.example\\.com/build"),
      from("body.build", "data.kept", "append"),
    ];
    const sensor = await tenant.sensor("live", {
      triggers: [
        k8s("stamp", "update", configMap(`${tenant.namespace}/live`), parameters, { liveObject: true }),
      ],
    });
    await tenant.post({ build: 7 });
    await agent.finding(sensor, { summary: /last updated/ });
    const { metadata, data } = await lab.kube.get(live);
    assert.deepEqual(
      [metadata.annotations, data],
      [{ other: "x", "example.com/build": "7" }, { kept: "yes7" }],
    );
  });

  it("write raw values, with each patch strategy and each source", async () => {
    const goose = await lab.kube.apply(
      manifest(GOOSE.apiVersion, "Goose", uniqueName("goose"), { spec: { replicas: 1 } }),
    );
    const text = (name) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}, data: {a: b}}`;
    await lab.kube.apply([
      configMap(`${tenant.namespace}/library`, { one: text("stored") }),
      configMap(`${tenant.namespace}/inline`, { kept: "yes" }),
    ]);
    const raw = [from({ dataKey: "body.n", useRawData: true }, "spec.replicas"), from("body.n", "spec.text")];
    await tenant.sensor("sources", {
      triggers: [
        k8s("apply", "patch", manifest(GOOSE.apiVersion, "Goose", goose.metadata.name), raw, {
          patchStrategy: "application/apply-patch+yaml",
        }),
        k8s("inline", "patch", undefined, [], {
          source: { inline: text("inline") },
          patchStrategy: "application/strategic-merge-patch+json",
        }),
        k8s("stored", "create", undefined, [], { source: { configmap: { name: "library", key: "one" } } }),
      ],
    });
    await tenant.post({ n: 3 });
    await eventually(async () => {
      assert.deepEqual((await lab.kube.get(goose)).spec, { replicas: 3, text: "3" });
      assert.deepEqual((await lab.kube.get(`ConfigMap ${tenant.namespace}/inline`)).data, {
        kept: "yes",
        a: "b",
      });
      assert.deepEqual((await lab.kube.get(`ConfigMap ${tenant.namespace}/stored`)).data, { a: "b" });
    });
  });

  it("write nothing when a parameter has no value, and name the path", async () => {
    const sensor = await tenant.sensor("strict", {
      triggers: [k8s("make", "create", configMap("never"), [from("body.absent", "data.a")])],
    });
    await tenant.post({});
    await agent.finding(sensor, {
      state: "error",
      reason: "TriggerFailed",
      message: /the event has no body\.absent/,
    });
    assert.equal(await lab.kube.find(`ConfigMap ${tenant.namespace}/never`), null);
  });

  it("submit a Workflow, and poll it for the labels of its policy", async () => {
    const submit = (name, steps) => ({
      template: {
        name,
        argoWorkflow: { operation: "submit", source: { resource: manifest(ARGO, "Workflow", name) } },
      },
      policy: {
        k8s: {
          labels: { phase: "Succeeded" },
          backoff: { ...NO_JITTER, duration: "200ms", steps },
          errorOnBackoffTimeout: true,
        },
      },
    });
    const patient = await tenant.sensor("patient", { triggers: [submit("slow", 500)] });
    const hasty = await tenant.sensor("hasty", { triggers: [submit("stuck", 2)] });
    await tenant.post({});
    await agent.finding(hasty, { reason: "PolicyFailed" });
    await agent.finding(patient, { reason: "Firing" });
    const workflow = await until(() => lab.kube.find(`Workflow ${tenant.namespace}/slow`));
    assert.equal(workflow.metadata.labels["events.argoproj.io/trigger"], "slow");
    await lab.kube.patch(workflow, { metadata: { labels: { phase: "Succeeded" } } });
    await agent.finding(patient, { summary: /last created Workflow/ });
  });

  it("name an unknown kind in the status, once, and clear it when the kind appears", async () => {
    const yak = { apiVersion: "zoo.example.com/v1", kind: "Yak", plural: "yakken", scope: "Cluster" };
    const sensor = await tenant.sensor(
      "early",
      { triggers: [k8s("shave", "delete", manifest(yak.apiVersion, "Yak", "bob"))] },
      { reason: "UnknownKind" },
    );
    const condition = await conditionOf(lab, sensor, "TriggersProvided");
    assert.deepEqual([condition.status, condition.reason], ["False", "InvalidTriggers"]);
    assert.match(condition.message, /no kind Yak in zoo\.example\.com\/v1/);

    const mark = await lab.audit.mark();
    for (const _ of [1, 2]) await tenant.post({});
    await agent.finding(sensor, {
      details: (lines) => /failed: the cluster has no kind Yak/.test(lines.join()),
    });
    assert.deepEqual(await mark.writes(agent, { resource: "sensors/status" }), []);

    await lab.installCrd(yak);
    await eventually(async () => (await conditionOf(lab, sensor, "TriggersProvided")).status === "True");
    await tenant.post({});
    await agent.finding(sensor, { summary: /last found Yak bob already absent/ });
  });

  afterEach(() => lab.kube.deleteAll("Sensor", tenant.namespace));
});
