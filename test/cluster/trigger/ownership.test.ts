import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import {
  Child,
  deployment,
  eventually,
  LOOPBACK,
  manifest,
  PROJECT_ROOT,
  temporaryDirectory,
  useLab,
} from "../../lab";
import { conditionOf, PUSH, recording, startTriggerAgent, tenantOf } from "./helpers";

const RECORD = { triggers: [recording({})] };
const YEARLY = { calendar: { push: { schedule: "0 0 1 1 *" } } };

describe("which Sensors and EventSources are run", () => {
  const lab = useLab();

  it("stands back, and writes nothing, where Argo's controller has the object", async () => {
    const agent = await startTriggerAgent(lab);
    const tenant = await tenantOf(lab, agent);
    const source = await tenant.hooks("push");
    const sensor = await tenant.sensor("s", RECORD);
    const mark = await lab.audit.mark();

    const theirs = deployment(`${tenant.namespace}/s-sensor-x1`, {
      replicas: 0,
      labels: { controller: "sensor-controller" },
    });
    theirs.metadata.ownerReferences = [
      {
        apiVersion: sensor.apiVersion,
        kind: "Sensor",
        name: "s",
        uid: sensor.metadata.uid,
        controller: true,
      },
    ];
    await lab.kube.apply(theirs);
    await agent.finding(sensor, {
      state: "inactive",
      reason: "OwnedByArgo",
      message: /the Deployment s-sensor-x1/,
    });
    await tenant.post({});
    await lab.kube.delete(theirs);
    await agent.finding(sensor, { reason: "Waiting" });

    await lab.kube.patch(source, { metadata: { finalizers: ["eventsource-controller"] } });
    lab.defer(() => lab.kube.patch(source, { metadata: { finalizers: null } }));
    await agent.finding(source, { reason: "OwnedByArgo", message: /the finalizer eventsource-controller/ });
    await agent.finding(sensor, { state: "blocked", reason: "EventSourceOwnedByArgo" });
    await tenant.post({}, "push", 404);
    assert.deepEqual(await mark.writes(agent, { namespace: tenant.namespace }), []);
  });

  it("leaves a new object for a while to an Argo controller that holds its Lease", async () => {
    const spec = { renewTime: new Date().toISOString().replace("Z", "000Z"), leaseDurationSeconds: 600 };
    const lease = await lab.kube.apply(
      manifest("coordination.k8s.io/v1", "Lease", `${await lab.namespace("argo")}/argo-events-controller`, {
        spec,
      }),
    );
    lab.defer(() => lab.kube.delete(lease));
    const agent = await startTriggerAgent(lab, { flags: ["--trigger-argo-wait=5s"] });
    const source = await (await tenantOf(lab, agent)).source("hooks", YEARLY);
    assert.ok(Date.now() >= Date.parse(source.metadata.creationTimestamp) + 5000);
    assert.ok(agent.history.findings.some(({ reason }) => reason === "WaitingForArgo"));
  });

  it("names what is invalid or unsupported on the object, runs the rest, and writes nothing on a restart", async () => {
    const agent = await startTriggerAgent(lab);
    const tenant = await tenantOf(lab, agent);
    await tenant.hooks("push");
    const kafka = await tenant.source("kafka", { kafka: { push: {} } }, { reason: "Unsupported" });
    const email = await tenant.sensor(
      "email",
      { triggers: [{ template: { name: "t", email: {} } }] },
      { state: "error", summary: "not run: template.email is not supported" },
    );
    const shapeless = await tenant.sensor(
      "shapeless",
      { ...RECORD, dependencies: "all" },
      { reason: "InvalidSpec" },
    );
    await tenant.sensor(
      "starved",
      { ...RECORD, dependencies: [{ ...PUSH, eventSourceName: "kafka" }] },
      { reason: "EventSourceNotRunning", message: /kafka is not supported/ },
    );
    await tenant.sensor(
      "typo",
      { ...RECORD, dependencies: [{ ...PUSH, eventName: "psuh" }] },
      { reason: "EventNotFound" },
    );
    await tenant.sensor("sound", RECORD);
    await tenant.post({});
    await tenant.recorded([{}]);

    const reasonOf = async (object, type) => (await conditionOf(lab, object, type)).reason;
    assert.deepEqual(
      [
        await reasonOf(kafka, "SourcesProvided"),
        await reasonOf(email, "TriggersProvided"),
        await reasonOf(shapeless, "DependenciesProvided"),
      ],
      ["InvalidEventSource", "InvalidTriggers", "InvalidDependencies"],
    );
    const mark = await lab.audit.quiet(agent, { during: 500 });
    await agent.restart();
    await lab.audit.quiet(agent, { during: 1000 });
    assert.deepEqual(await mark.requests(agent, { namespace: tenant.namespace }), []);
    assert.deepEqual(await mark.writes(agent), []);
  });

  it("starts no event source with --dry-run, and still reports", async () => {
    const mark = await lab.audit.mark();
    const agent = await startTriggerAgent(lab, { flags: ["--dry-run"] });
    const tenant = await tenantOf(lab, agent);
    const spec = {
      calendar: { push: { interval: "100ms" } },
      webhook: { hook: { port: "12000", endpoint: "/", method: "POST" } },
      resource: { maps: { version: "v1", resource: "configmaps", eventTypes: ["ADD"] } },
    };
    await tenant.source("hooks", spec, { state: "inactive", reason: "DryRun" });
    await tenant.sensor("s", RECORD, { reason: "DryRun" });
    await tenant.sensor("bad", { triggers: [] }, { reason: "InvalidSpec" });
    await assert.rejects(fetch(`${agent.webhooks}/health`));
    assert.deepEqual(await mark.requests(agent, ({ as }) => as), []);
    assert.deepEqual(await mark.writes(agent), []);
  });

  it("runs all that needs no script from agent.js alone", async () => {
    const { setup } = await lab.installAgent();
    const alone = join(temporaryDirectory("alone"), "agent.js");
    copyFileSync(join(PROJECT_ROOT, "dist/agent.js"), alone);
    const flags = [
      "--features=trigger",
      ...["listen", "status-listen", "webhook-listen"].map((name) => `--${name}=${LOOPBACK}:0`),
    ];
    const child = new Child(process.execPath, [alone, ...flags], {
      env: { KUBECONFIG: setup.kubeconfig, POD_NAMESPACE: setup.namespace },
    });
    lab.defer(() => child.kill());

    const tenant = await tenantOf(lab, undefined);
    await tenant.source("hooks", { calendar: { push: { interval: "200ms" } } }, null);
    await tenant.sensor(
      "plain",
      { triggers: [recording({ type: { contextTemplate: "{{ .Input.type | title }}" } })] },
      null,
    );
    const scripted = await tenant.sensor(
      "scripted",
      { ...RECORD, dependencies: [{ ...PUSH, transform: { jq: "." } }] },
      null,
    );
    await eventually(async () => assert.deepEqual((await tenant.records())[0], { type: "Calendar" }));
    await eventually(async () =>
      assert.match((await conditionOf(lab, scripted, "Deployed")).message, /scripts need script-worker\.js/),
    );
  });
});
