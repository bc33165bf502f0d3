import assert from "node:assert/strict";
import { allow, configMap, consistently, eventually, manifest, useLab } from "../../lab";
import {
  CONFIG_MAPS,
  findingAfter,
  from,
  hasLine,
  k8s,
  recording,
  startTriggerAgent,
  tenantOf,
} from "./helpers";

const CHANGES = recording({
  change: { dataTemplate: "{{ .Input.type }} {{ .Input.body.metadata.name }} {{ .Input.body.data.n }}" },
});
const changes = (...lines) => lines.map((change) => ({ change }));

describe("resource event sources", () => {
  const lab = useLab();
  let agent;

  before(async () => {
    agent = await startTriggerAgent(lab, { proxy: true });
  });

  /** A Sensor, and then a source on the ConfigMaps labelled `watched`. */
  async function watch({ triggers = [CHANGES], existing = [], filter = {}, ...more } = {}) {
    const tenant = await tenantOf(lab, agent);
    const { namespace } = tenant;
    const put = (name, n) =>
      lab.kube.apply(configMap(`${namespace}/${name}`, { n: String(n) }, { labels: { watched: "yes" } }));
    for (const name of existing) await put(name, 0);
    const sensor = await tenant.sensor("s", { triggers }, { reason: "EventSourceNotFound" });
    const push = {
      version: "v1",
      resource: "configmaps",
      namespace,
      eventTypes: ["ADD", "UPDATE", "DELETE"],
      filter: { labels: [{ key: "watched", operation: "exists" }], ...filter },
      ...more,
    };
    const source = await tenant.source("hooks", { resource: { push } });
    return { ...tenant, put, push, sensor, sourceObject: source };
  }

  it("give Argo's payload and context", async () => {
    const tenant = await watch({
      existing: ["a"],
      metadata: { team: "x" },
      triggers: [recording({ event: {} })],
    });
    const after = await tenant.put("a", 1);
    const events = await eventually(async () =>
      (await tenant.records()).length === 2 ? tenant.records() : null,
    );
    const [added, updated] = events
      .map(({ event }) => JSON.parse(event))
      .map(({ context, data }) => ({ context, ...JSON.parse(atob(data)) }));
    const { context, ...payload } = updated;
    assert.deepEqual(payload, {
      type: "UPDATE",
      body: after,
      oldBody: added.body,
      group: "",
      version: "v1",
      resource: "configmaps",
      metadata: { team: "x" },
    });
    assert.deepEqual([added.type, added.oldBody, added.body.kind], ["ADD", null, "ConfigMap"]);
    assert.match(`${context.id} ${context.time}`, /^[\da-f]{32} \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
    assert.deepEqual([context.source, context.subject, context.type], ["hooks", "push", "resource"]);
  });

  it("filter by name, field, type and start, and say why an event was dropped", async () => {
    const tenant = await watch({
      existing: ["app-old"],
      eventTypes: ["ADD", "UPDATE"],
      filter: { afterStart: true, prefix: "app-", fields: [{ key: "data.n", value: "^[0-4]$" }] },
    });
    await tenant.put("other", 1);
    await lab.kube.delete(await tenant.put("app-new", 1));
    await tenant.put("app-big", 9);
    await tenant.put("app-old", 2);
    await tenant.recorded(changes("ADD app-new 1", "UPDATE app-old 2"));
    await agent.finding(tenant.sourceObject, {
      details: hasLine(/push dropped: field filter on data\.n did not match$/),
    });
  });

  it("drop objects that were created after createdBy", async () => {
    const tenant = await watch({
      existing: ["old"],
      eventTypes: ["UPDATE"],
      filter: { createdBy: "2001-01-01T00:00:00Z" },
    });
    await tenant.put("old", 1);
    const filter = { ...tenant.push.filter, createdBy: "2999-01-01T00:00:00Z" };
    await tenant.source(
      "hooks",
      { resource: { push: { ...tenant.push, eventTypes: ["ADD"], filter } } },
      null,
    );
    await tenant.recorded(changes("ADD old 1"));
  });

  it("fire nothing again after a reconnect or a relist, and each change in the gap once", async () => {
    const tenant = await watch({
      existing: ["edited", "gone", "reborn", "same"],
      filter: { afterStart: true },
    });
    const watcher = { identity: tenant.account.user };
    agent.relay.refuse();
    await tenant.put("edited", 1);
    await agent.relay.restore();
    await tenant.recorded(changes("UPDATE edited 1"));

    // The watch hears nothing and then expires, so it is the list that finds these changes.
    const { lists } = await agent.watcher({ ...watcher, state: "live" });
    const isOurs = { resource: "configmaps", namespace: tenant.namespace };
    agent.proxy.swallowWatches(isOurs);
    await tenant.put("edited", 2);
    for (const name of ["gone", "reborn"]) await lab.kube.delete(`ConfigMap ${tenant.namespace}/${name}`);
    await tenant.put("reborn", 3);
    agent.proxy.expireWatches(isOurs);
    await agent.watcher({ ...watcher, state: "live", lists: lists + 1 });
    await tenant.put("last", 4);
    await tenant.recorded(
      changes(
        "UPDATE edited 1",
        "DELETE gone 0",
        "UPDATE edited 2",
        "DELETE reborn 0",
        "ADD reborn 3",
        "ADD last 4",
      ),
    );
  });

  it("go on untouched when another event of the same EventSource is edited", async () => {
    const tenant = await watch({ existing: ["a"] });
    await tenant.source(
      "hooks",
      { resource: { push: tenant.push }, calendar: { yearly: { schedule: "0 0 1 1 *" } } },
      { summary: /ticking at/ },
    );
    await tenant.put("b", 1);
    await tenant.recorded(changes("ADD a 0", "ADD b 1"));
  });

  it("wait for a kind that is not installed, and fire no DELETE when it is no longer served", async () => {
    const type = { apiVersion: "barn.example.com/v1", kind: "Ox", plural: "oxen", scope: "Cluster" };
    const tenant = await tenantOf(lab, agent, [CONFIG_MAPS, allow("list watch", "oxen.barn.example.com")], {
      everywhere: true,
    });
    const push = {
      group: "barn.example.com",
      version: "v1",
      resource: "oxen",
      eventTypes: ["ADD", "DELETE"],
    };
    const source = await tenant.source("hooks", { resource: { push } }, { reason: "UnknownKind" });
    await tenant.sensor("s", { triggers: [CHANGES] }, { reason: "EventSourceNotRunning" });
    const definition = await lab.installCrd(type);
    await lab.kube.apply(manifest(type.apiVersion, "Ox", "bob", { data: { n: 1 } }));
    await tenant.recorded(changes("ADD bob 1"));

    const [version] = definition.spec.versions;
    await findingAfter(agent, source, { reason: "UnknownKind" }, async () => {
      await lab.kube.patch(definition, {
        spec: {
          versions: [
            { ...version, served: false },
            { ...version, name: "v2", storage: false },
          ],
        },
      });
      agent.relay.reset();
    });
    await consistently(async () => (await tenant.records()).length === 1, { during: 500 });
    await lab.kube.patch(definition, { spec: { versions: [version] } });
  });

  it("end a watch whose objects would take too much memory, and say how to narrow it", async () => {
    const tenant = await tenantOf(lab, agent);
    const data = { pad: "x".repeat(1_000_000) };
    for (let index = 0; index < 34; index++)
      await lab.kube.create(configMap(`${tenant.namespace}/large-${index}`, data));
    const push = {
      version: "v1",
      resource: "configmaps",
      namespace: tenant.namespace,
      eventTypes: ["UPDATE"],
    };
    await tenant.source(
      "hooks",
      { resource: { push } },
      { state: "error", reason: "TooManyObjects", message: /32 MiB/ },
    );
    await tenant.source("hooks", { resource: { push: { ...push, filter: { prefix: "large-1" } } } });
    await lab.kube.deleteAll("ConfigMap", tenant.namespace);
  });

  it("brake a Sensor that feeds itself", async () => {
    const grow = k8s("grow", "update", configMap("loop"), [from({ value: "x" }, "data.n", "append")], {
      liveObject: true,
    });
    const tenant = await watch({ existing: ["loop"], triggers: [grow] });
    await agent.finding(tenant.sensor, { state: "blocked", reason: "Braked" });
    const { data } = await lab.kube.get(`ConfigMap ${tenant.namespace}/loop`);
    assert.ok(data.n.length > 10 && data.n.length < 18, `${data.n.length - 1} rounds`);
  });
});
