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
    // A watch that resumes with an overlap is tried once more without it.
    const expired = agent.proxy.expireWatches(isOurs, { times: Number.POSITIVE_INFINITY });
    await agent.watcher({ ...watcher, lists: (count) => count > lists });
    expired.remove();
    await agent.watcher({ ...watcher, state: "live" });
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

  it("hold back while their objects take too much memory, and catch up once they fit", async () => {
    const tenant = await watch({
      existing: ["a", "b"],
      eventTypes: ["UPDATE", "DELETE"],
      filter: { afterStart: true },
    });
    const data = { n: "0", pad: "x".repeat(1_000_000) };
    const large = (index) =>
      configMap(`${tenant.namespace}/large-${index}`, data, { labels: { watched: "yes" } });
    for (let index = 0; index < 34; index++) await lab.kube.create(large(index));
    await agent.finding(tenant.sourceObject, { state: "error", reason: "TooManyObjects", message: /32 MiB/ });
    await agent.finding(tenant.sensor, { reason: "EventSourceNotRunning" });

    // The same objects are no burden to an event whose field filter rules them out.
    const fields = [{ key: "data.n", value: "^1$" }];
    const narrow = await tenant.source("narrow", {
      resource: { push: { ...tenant.push, filter: { fields } } },
    });
    await agent.finding(narrow, { state: "in-sync", details: hasLine(/oldBody only names an object/) });

    await tenant.put("a", 1);
    await findingAfter(agent, tenant.sourceObject, { state: "in-sync" }, () => lab.kube.delete(large(33)));
    await tenant.put("b", 2);
    await tenant.recorded(changes("UPDATE a 1", "UPDATE b 2"));
    await lab.kube.deleteAll("EventSource", tenant.namespace);
    await lab.kube.deleteAll("ConfigMap", tenant.namespace);
  }).timeout(240_000);

  it("fire once for each change while the agent was down, and write nothing after a quiet restart", async () => {
    const triggers = [
      recording({ change: { dataTemplate: "{{ .Input.type }} {{ .Input.body.metadata.name }}" } }),
    ];
    const existing = ["edited", "gone", "same"];
    const replaying = await watch({ existing, triggers });
    const skipping = await watch({ existing, triggers, filter: { skipSeen: true } });
    const first = existing.map((name) => `ADD ${name}`);
    for (const tenant of [replaying, skipping]) await tenant.recorded(changes(...first));

    await agent.kill();
    for (const tenant of [replaying, skipping]) {
      await tenant.put("edited", 1);
      await tenant.put("made", 1);
      await lab.kube.delete(`ConfigMap ${tenant.namespace}/gone`);
    }
    await agent.restart();
    await replaying.recorded(
      changes(...first, "DELETE gone", "ADD edited", "UPDATE edited", "ADD made", "ADD same"),
    );
    const once = [...first, "DELETE gone", "UPDATE edited", "ADD made"];
    await skipping.recorded(changes(...once));

    await lab.kube.delete(replaying.sourceObject);
    await agent.finding(replaying.sensor, { reason: "EventSourceNotFound" });
    const mark = await lab.audit.quiet(agent);
    await agent.restart();
    await agent.finding(skipping.sourceObject, { state: "in-sync" });
    await lab.audit.quiet(agent);
    assert.deepEqual(await mark.writes(agent), []);
    await skipping.put("last", 1);
    await skipping.recorded(changes(...once, "ADD last"));
  });

  it("say so when a field filter raises an error", async () => {
    const tenant = await watch({ filter: { fields: [{ key: "data.n", value: "a{400}b{400}" }] } });
    await tenant.put("long", "a".repeat(900_000));
    await agent.finding(tenant.sourceObject, { state: "error", reason: "FilterFailed" });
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
