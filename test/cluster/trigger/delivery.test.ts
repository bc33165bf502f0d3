import assert from "node:assert/strict";
import { consistently, dataOf, encoded, eventually, useLab } from "../../lab";
import { findingAfter, hasLine, PUSH, recording, startTriggerAgent, tenantOf } from "./helpers";

const REVIEW = { ...PUSH, name: "review", eventName: "review" };
const BOTH = { push: "body.id", review: { dependencyName: "review", dataKey: "body.id" } };

describe("the delivery of events", () => {
  const lab = useLab();
  let agent;
  let tenant;

  before(async () => {
    agent = await startTriggerAgent(lab, { flags: ["--trigger-script-timeout=1s"] });
  });

  beforeEach(async () => {
    tenant = await tenantOf(lab, agent);
    await tenant.hooks("push", "review");
  });

  const shards = async () =>
    (await lab.kube.list("Secret", { namespace: agent.namespace })).filter(({ metadata }) =>
      metadata.name.includes("-events-"),
    );
  const savedKeys = async () =>
    (await shards())
      .flatMap((shard) => Object.keys(JSON.parse(dataOf(shard)["ledger.json"]).records))
      .filter((key) => key.startsWith(tenant.namespace));

  it("holds the newest event of each dependency, through a crash, and uses it once", async () => {
    const sensor = await tenant.sensor(
      "s",
      { dependencies: [PUSH, REVIEW], triggers: [recording(BOTH)] },
      { summary: "waiting for push and review" },
    );
    for (const id of ["old", "new"]) await tenant.post({ id });
    await agent.kill();
    await agent.start();
    await agent.finding(sensor, { summary: "waiting for review", details: hasLine(/holding push/) });

    await tenant.post({ id: "ok" }, "review");
    await tenant.recorded([{ push: "new", review: "ok" }]);
    const { lastAction, message } = await agent.finding(sensor, { reason: "Fired" });
    assert.deepEqual(
      [lastAction.action, lastAction.sources.map(({ kind, name }) => `${kind} ${name}`)],
      ["fired", ["EventSource hooks"]],
    );
    assert.ok(message.includes(`at ${lastAction.at} it created`), message);
    await agent.kill();
    await agent.start();
    await agent.finding(sensor, { summary: "waiting for push and review" });
  });

  it("clears held events when a dependency is edited, or the Sensor is deleted while the agent is down", async () => {
    const spec = (push) => ({ dependencies: [push, REVIEW], triggers: [recording(BOTH)] });
    const sensor = await tenant.sensor("s", spec(PUSH));
    await tenant.post({ id: 1 });
    await agent.finding(sensor, { summary: "waiting for review" });
    await tenant.sensor("s", spec({ ...PUSH, filters: { context: { type: "webhook" } } }), {
      summary: "waiting for push and review",
    });

    await tenant.post({ id: 2 });
    assert.equal((await savedKeys()).length, 1);
    await agent.stop();
    await lab.kube.delete(sensor);
    await agent.start();
    await eventually(async () => assert.deepEqual(await savedKeys(), []));
  });

  it("clears at start the events that are older than the last reset", async () => {
    const farOff = (new Date().getUTCMinutes() + 30) % 60;
    const resetting = recording(BOTH, { conditionsReset: [{ byTime: { cron: `${farOff} * * * *` } }] });
    const sensor = await tenant.sensor("s", {
      dependencies: [PUSH, REVIEW],
      triggers: [resetting, recording(BOTH, { name: "patient" })],
    });
    await tenant.post({ id: 1 });
    await agent.finding(sensor, { details: hasLine(/^record: waiting for review/) });
    await agent.stop();
    const anHourAgo = new Date(Date.now() - 3_600_000).toISOString();
    for (const shard of await shards()) {
      await lab.kube.patch(shard, {
        data: encoded({
          "ledger.json": dataOf(shard)["ledger.json"].replace(/"time":"[^"]+"/g, `"time":"${anHourAgo}"`),
        }),
      });
    }
    await agent.start();
    const { details } = await agent.finding(sensor, { state: "in-sync" });
    assert.deepEqual(details, [
      "record: waiting for push and review",
      "patient: waiting for review, holding push",
    ]);
  });

  it("answers 503, and does not fire, when an atLeastOnce event cannot be saved", async () => {
    const sensor = await tenant.sensor("s", {
      triggers: [{ ...recording({ id: "body.id" }), atLeastOnce: true }],
    });
    await tenant.post({ id: "large", pad: "x".repeat(600_000) }, "push", 503);
    await agent.finding(sensor, { reason: "EventsNotSaved", message: /larger than 512 KiB/ });
    agent.relay.refuse();
    await tenant.post({ id: "cut off" }, "push", 503);
    await agent.relay.restore();
    await eventually(() => tenant.post({ id: "fine" }));
    await tenant.recorded([{ id: "fine" }]);
    await eventually(async () => assert.deepEqual(await savedKeys(), []));
  });

  it("keeps firings waiting, in order, while the stop button is down", async () => {
    const sensor = await tenant.sensor("s", { triggers: [recording({ id: "body.id" })] });
    const pause = () =>
      findingAfter(
        agent,
        sensor,
        { reason: "Paused", actions: (actions) => actions.includes("resume") },
        () => lab.kube.annotate(sensor, { "undrift.dev/paused": "true" }),
      );
    await pause();
    for (const id of ["a", "b", "c"]) await tenant.post({ id });
    await agent.finding(sensor, { summary: "paused, 3 firings waiting" });
    await consistently(async () => (await tenant.records()).length === 0, { during: 500 });
    await lab.kube.annotate(sensor, { "undrift.dev/paused": null });
    await tenant.recorded([{ id: "a" }, { id: "b" }, { id: "c" }]);

    await pause();
    await tenant.post({ id: "d" });
    await lab.kube.patch(sensor, { spec: { triggers: [] } });
    await agent.finding(sensor, {
      reason: "InvalidSpec",
      details: (lines) => /dropped 1 waiting event,/.test(lines),
    });
  });

  it("transforms, then filters, and says what became of each event", async () => {
    const filters = {
      data: [{ path: "env", type: "string", comparator: "!=", value: ["dev", "test"] }],
      script: "return #event.env > 2",
    };
    const sensor = await tenant.sensor("s", {
      dependencies: [{ ...PUSH, transform: { jq: "{env: (.body.env | ascii_downcase)}" }, filters }],
      triggers: [recording({ env: "env" }), { template: { name: "note", log: { intervalSeconds: 600 } } }],
    });
    for (const env of ["DEV", "PROD", "QA", "LIVE"]) await tenant.post({ env });
    await tenant.recorded([{ env: "prod" }, { env: "live" }]);
    const { details } = await agent.finding(sensor, {
      state: "in-sync",
      details: (lines) => lines.length === 6,
    });
    assert.deepEqual(
      details.slice(2).map((line) => line.replace(/^\S+ /, "")),
      [
        "push passed",
        "push dropped: script filter did not match",
        "push passed",
        "push dropped: data filter on env did not match",
      ],
    );
    const logged = agent.logs.filter(
      (line) => line.includes("trigger log") && line.includes(tenant.namespace),
    );
    assert.equal(logged.length, 1);
    assert.match(logged[0], /dependencyName=push eventContext=.* payload="{\\"env\\":\\"prod\\"}"/);
  });

  it("refuses an endless script and one that does not compile, while other Sensors run on", async () => {
    const scripted = (script) => ({
      dependencies: [{ ...PUSH, filters: { script } }],
      triggers: [recording({ id: "body.id" })],
    });
    await tenant.sensor("broken", scripted("return )"), {
      reason: "InvalidScript",
      message: /line 1: unexpected symbol/,
    });
    const endless = await tenant.sensor("endless", scripted("while true do end"));
    await tenant.sensor("sound", scripted("return true"));
    await tenant.post({ id: "a" });
    await agent.finding(endless, {
      state: "error",
      reason: "FilterFailed",
      message: /ran for more than 1000 ms/,
    });
    await tenant.recorded([{ id: "a" }]);
  });
});
