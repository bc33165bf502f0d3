import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Registry } from "prom-client";
import { Delivery, RetryTracker } from "../../../agent/trigger/event-bus/delivery";
import { EventBus } from "../../../agent/trigger/event-bus/event-bus";
import { HttpGuard, parseHostRule } from "../../../agent/trigger/http/guard";
import { LoopDetector } from "../../../agent/trigger/sensor/loop-detector";
import { createMetrics } from "../../../agent/trigger/sensor/metrics";
import { ScriptWorkers } from "../../../agent/trigger/sensor/scripts";
import { SensorRunner } from "../../../agent/trigger/sensor/sensor-runner";
import { Shares } from "../../../agent/trigger/shares/shares";
import { eventually } from "../../lab/wait";
import { event, LOG, specOf } from "./helpers";

const NEVER = new Promise(() => {});
const LARGE = "x".repeat(7 * 1024 * 1024);
const creating = (name, more = {}) => ({
  template: {
    name,
    k8s: { source: { resource: { apiVersion: "v1", kind: "ConfigMap", metadata: { name } } } },
  },
  ...more,
});

/** Sensors on one webhook. `world.paused` names the one that is, and `world.unsaved` is why the ledger refuses. */
function sensors(send = async () => ({ outcome: "written" }), get = async () => undefined) {
  const running = [];
  const world = {
    fired: [],
    bodies: [],
    lost: 0,
    paused: "paused",
    unsaved: undefined,
    metrics: createMetrics(new Registry()),
    shares: new Shares(),
    bus: new EventBus(),
    /** Resolves to whether the webhook would answer 200. */
    post: async (payload) => !(await world.bus.publish("shop", event(payload))).needsRetry,
    start(name, ...triggers) {
      const records = new Set();
      const store = {
        load: () => [],
        save: async (trigger, recordId) => world.unsaved ?? void records.add(trigger + recordId),
        drop: async (trigger, recordId) => records.delete(trigger + recordId),
        has: (trigger, recordId) => records.has(trigger + recordId),
      };
      const meta = { kind: "Sensor", namespace: "shop", name, uid: name };
      const services = { ...world, engine, loops: new LoopDetector(), workers: new ScriptWorkers() };
      const observer = { changed() {}, lost: () => world.lost++ };
      running.push(new SensorRunner(services, meta, specOf({ triggers }), store, observer));
      return running.at(-1);
    },
    stop: () => running.forEach((sensor) => void sensor.stop()),
  };
  const engine = {
    writer: {
      send,
      holdFor: ({ cause }) => (cause.name === world.paused ? { because: "it is" } : undefined),
    },
    client: { get },
    control: { loaded: Promise.resolve() },
    journal: { happened: { emit() {} } },
    discovery: { resolve: async () => ({ namespaced: true }) },
    log: {
      info: (message, { trigger, payload }) =>
        message === "trigger log" && world.fired.push(trigger) && world.bodies.push(payload),
    },
  };
  return world;
}

describe("a Sensor among others", () => {
  let world;
  afterEach(() => world?.stop());

  it("has the sender retry for its full queue only if nobody else took the event", async () => {
    world = sensors();
    world.start("paused", LOG);
    const answers = [await world.post(LARGE), await world.post(LARGE), await world.post(LARGE)];
    world.start("sound", LOG);
    assert.deepEqual([...answers, await world.post(LARGE)], [true, true, false, true]);
  });

  it("is the only one to get the retry of an event that it could not save", async () => {
    world = sensors();
    const logging = (name) => ({ template: { name, log: {} } });
    world.start("careful", { ...logging("owed"), atLeastOnce: true }, logging("beside"));
    world.start("other", logging("apart"));
    world.unsaved = "The ledger is full.";
    assert.deepEqual([await world.post(1), await world.post(1)], [false, false]);
    world.unsaved = undefined;
    assert.equal(await world.post(1), true);
    await eventually(() => assert.deepEqual(world.fired, ["beside", "apart", "owed"]));
    await world.post(1);
    await eventually(() => assert.equal(world.fired.length, 6));
  });

  it("takes an event as new ten minutes after it was refused", () => {
    const [retries, refused] = [new RetryTracker(), new Delivery(new Set(["a"]))];
    refused.reject(true);
    const takersAt = (minutes) => {
      retries.end("shop", event(1), refused, 0);
      return [...retries.begin("shop", event(1), minutes * 60_000).acceptedBy];
    };
    assert.deepEqual([takersAt(9), takersAt(10)], [["a"], []]);
  });

  it("counts what it loses by being stopped, but not what is saved", async () => {
    world = sensors();
    const sensor = world.start("paused", LOG, { ...creating("kept"), atLeastOnce: true });
    for (const id of [1, 2, 3]) await world.post(id);
    sensor.stop();
    await eventually(() => assert.equal(sensor.state.triggers[1].queued, 0));
    const { values } = await world.metrics.firings.get();
    assert.deepEqual([world.lost, values], [3, [{ labels: { result: "dropped" }, value: 3 }]]);
  });

  it("logs before it answers, but not while paused, nor ahead of the firings that waited", async () => {
    world = sensors();
    const sensor = world.start("s", LOG);
    const queued = () => sensor.state.triggers[0].queued;
    await world.post(1);
    await eventually(() => queued() === 0);
    await world.post(2);
    assert.deepEqual([world.fired.length, queued()], [2, 0]);
    world.paused = "s";
    await world.post(3);
    await eventually(() => sensor.state.triggers[0].pausedBecause !== undefined);
    world.paused = undefined;
    await world.post(4);
    await eventually(() => assert.deepEqual(world.bodies, ["1", "2", "3", "4"]));
  });

  it("has four requests under way at most, however many triggers hang", async () => {
    let sent = 0;
    world = sensors(() => ++sent && NEVER);
    world.start("hung", ...Array.from({ length: 20 }, (_, index) => creating(`t${index}`)), LOG);
    await world.post({});
    await eventually(() => assert.deepEqual(world.fired, ["note"]));
    assert.equal(sent, 4);
  });

  it("has eight requests under way at most, with all the other Sensors of its namespace", async () => {
    let sent = 0;
    world = sensors(() => ++sent && NEVER);
    for (let index = 0; index < 20; index++) world.start(`hung-${index}`, creating("t"));
    world.start("last", LOG);
    await world.post({});
    await eventually(() => assert.deepEqual(world.fired, ["note"]));
    assert.equal(sent, 8);
  });

  it("polls ten times a second at most, however many firings wait for labels", async () => {
    let looks = 0;
    world = sensors(undefined, async () => ++looks && { metadata: {} });
    const policy = { k8s: { labels: { a: "b" }, backoff: { duration: "1ms", steps: 10_000 } } };
    world.start("eager", creating("t", { policy }));
    const startedAt = performance.now();
    for (let firing = 0; firing < 50; firing++) await world.post({});
    await eventually(() => looks > 52);
    assert.ok(looks - 50 <= (performance.now() - startedAt) / 99, `${looks} looks`);
  });

  it("leaves the quick worker once its slow scripts add up to the limit", async () => {
    const worker = (name) => ({
      test: async (ms, _, charge) => {
        charge(ms);
        return name;
      },
    });
    const lastWorker = async (runs) => {
      const scripts = new ScriptWorkers(worker("quick"), worker("slow"), 250).of({
        namespace: "shop",
        name: "s",
      });
      for (const ms of runs) await scripts.test(ms, "{}");
      return scripts.test(1, "{}");
    };
    assert.deepEqual(
      await Promise.all([Array(100).fill(20), [100, 100], [100, 100, 100], [250]].map(lastWorker)),
      ["quick", "quick", "slow", "slow"],
    );
  });

  it("ties up one lookup with a name that does not resolve", async () => {
    const asked = [];
    const network = { resolve: (host) => asked.push(host) && NEVER };
    const guard = new HttpGuard([parseHostRule("slow.example")], {}, network);
    for (let call = 0; call < 8; call++) void guard.decide(new URL("http://slow.example"));
    await nextTurn();
    assert.deepEqual(asked, ["slow.example"]);
  });
});
