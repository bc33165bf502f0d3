import assert from "node:assert/strict";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import { Delivery } from "../../../agent/trigger/event-bus/delivery";
import { RequestLimiter } from "../../../agent/trigger/sensor/request-limiter";
import { TriggerExecutor } from "../../../agent/trigger/sensor/trigger-executor";
import { TriggerRunner } from "../../../agent/trigger/sensor/trigger-runner";
import { Shares } from "../../../agent/trigger/shares/shares";
import { CalendarListener } from "../../../shared/features/trigger/source-types/calendar/listener";
import { event, from, LOG, specOf } from "./helpers";

const EVENTS = new Map([["push", event({})]]);

function contextWith(writer, signal = new AbortController().signal) {
  const shares = new Shares();
  const engine = {
    writer,
    control: { loaded: Promise.resolve() },
    journal: { happened: { emit() {} } },
    discovery: { resolve: async () => ({ namespaced: true }) },
    log: { info() {}, warn() {} },
  };
  return {
    engine,
    signal,
    sensor: { kind: "Sensor", namespace: "shop", name: "s" },
    loops: { waitMs: () => 0, recordWrite() {} },
    account: () => "runner",
    store: { drop: async () => {}, has: () => false },
    requests: new RequestLimiter("shop", shares.apiRequests),
    shares,
    metrics: { firings: { inc() {} } },
    lost() {},
    changed() {},
  };
}

describe("a trigger's queue", () => {
  it("lets the event loop turn between firings that wait for nothing", async () => {
    const [trigger] = specOf({ triggers: [LOG] }).triggers;
    const takeAMillisecond = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    const context = contextWith({ holdFor() {} });
    context.engine.log.info = takeAMillisecond;
    const executor = new TriggerExecutor(context);
    let ended = 0;
    const firings = Array.from({ length: 50 }, () =>
      executor.fire(() => trigger, EVENTS).then(() => ended++),
    );
    await nextTurn();
    assert.ok(ended <= 15, `${ended} ran in one turn`);
    await Promise.all(firings);
    assert.equal(ended, 50);
  });

  it("goes on once its target is resumed, though the agent's own writes to that kind are held", async () => {
    const resource = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } };
    const [trigger] = specOf({
      triggers: [{ template: { name: "t", k8s: { source: { resource } } } }],
    }).triggers;
    const answers = [
      { outcome: "held", reason: "Superseded", because: "it is paused" },
      { outcome: "written" },
    ];
    const stopped = new AbortController();
    const holdFor = ({ target, as }) => {
      if (as !== undefined || target.kind !== "ConfigMap") return undefined;
      stopped.abort();
      return { because: "Reflector still runs" };
    };
    const executor = new TriggerExecutor(
      contextWith({ holdFor, send: async () => answers.shift() }, stopped.signal),
    );
    assert.deepEqual(await executor.fire(() => trigger, EVENTS), { done: "created ConfigMap shop/a" });
  });

  it("puts no warning of Node's in the log when many firings wait to be retried", async () => {
    const failing = { ...LOG, parameters: [from("missing", "name")], retryStrategy: { duration: "1h" } };
    const { triggers, dependencies } = specOf({ triggers: [failing] });
    const runner = new TriggerRunner(contextWith({ holdFor: () => undefined }), triggers[0], dependencies);
    const warnings = [];
    const collect = ({ name }) => warnings.push(name);
    process.on("warning", collect);
    for (let firing = 0; firing < 20; firing++) {
      await runner.offer("push", event({}), new Delivery());
      await nextTurn();
    }
    const { queued } = runner.state;
    runner.stop();
    process.off("warning", collect);
    assert.deepEqual([queued, warnings], [20, []]);
  });
});

describe("a calendar", () => {
  it("says so when a slow delivery costs it a tick", async () => {
    const often = { name: "often", schedule: (after) => after + 10, isExcluded: () => false };
    let calendar;
    const note = await new Promise((resolve) => {
      calendar = new CalendarListener(
        {
          awaitTurn: async () => {},
          sleep: (ms) => delay(ms),
          emit: () => delay(30),
          note: (_, text) => resolve(text),
        },
        often,
      );
      calendar.sync();
    });
    calendar.stop();
    assert.match(note, /^skipped: /);
  });

  it("catches up on one tick in each of its namespace's turns", async () => {
    const hourly = {
      name: "hourly",
      schedule: (after) => after + 3_600_000,
      isExcluded: () => false,
      persistence: { name: "ticks" },
      catchUpMs: 1e9,
    };
    const data = { "clock.hourly": JSON.stringify({ eventTime: "2020-01-01 00:00:00 +0000 UTC" }) };
    const turns = [];
    let ticks = 0;
    const calendar = new CalendarListener(
      {
        source: { name: "clock" },
        account: { get: async () => ({ data }) },
        awaitTurn: () => new Promise((resolve) => turns.push(resolve)),
        emit: async () => ticks++,
      },
      hourly,
    );
    await calendar.sync();
    for (const expected of [1, 2, 3]) {
      turns.shift()();
      await delay(0);
      assert.equal(ticks, expected);
    }
    calendar.stop();
  });
});
