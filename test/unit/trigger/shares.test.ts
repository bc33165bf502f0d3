import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Delivery, RetryTracker } from "../../../agent/trigger/event-bus/delivery";
import { ScriptWorkers } from "../../../agent/trigger/sensor/scripts";
import { EventMemory } from "../../../agent/trigger/shares/event-memory";
import { FairPool } from "../../../agent/trigger/shares/fair-pool";
import { MainThread } from "../../../agent/trigger/shares/main-thread";
import { event } from "./helpers";

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

describe("what the triggers of all namespaces share", () => {
  it("leaves room for a small user, after three others have taken all that they can", () => {
    const pool = new FairPool(64);
    const fill = (namespace) => {
      let taken = 0;
      while (pool.take(namespace, 1)) taken++;
      return taken;
    };
    assert.deepEqual(["a", "b", "c", "d"].map(fill), [32, 16, 8, 4]);
    pool.giveBack("a", 32);
    assert.deepEqual(["b", "e"].map(fill), [10, 13]);
  });

  it("counts an event once, until the last trigger releases it", () => {
    const memory = new EventMemory(1_000_000);
    const large = () => event("x".repeat(300_000));
    const first = large();
    const releases = [1, 2, 3].map(() => memory.reserve("a", [first]));
    const fits = (namespace) => {
      const release = memory.reserve(namespace, [large()]);
      release?.();
      return release !== undefined;
    };
    assert.equal(fits("b"), true);
    assert.deepEqual(
      releases.map((release) => release() ?? fits("a")),
      [false, false, true],
    );
  });

  it("gives the main thread to the namespaces in turn, and to the event loop after a long turn", async () => {
    const thread = new MainThread();
    const order = [];
    const work = async (namespace, ms) => {
      await thread.awaitTurn(namespace);
      // Work that follows a resolved promise still belongs to the turn.
      await Promise.resolve();
      order.push(namespace);
      block(ms);
      if (ms > 0) setImmediate(() => order.push("loop"));
    };
    await Promise.all([work("busy", 10), work("busy", 10), work("busy", 10), work("calm", 0)]);
    assert.deepEqual(order.slice(0, 6), ["busy", "loop", "calm", "busy", "loop", "busy"]);
  });

  it("runs a namespace's script next, however many Sensors another has, and moves that one aside", async () => {
    const order = [];
    const worker = (name) => {
      let last = Promise.resolve();
      const test = ({ namespace, ms }, _, reportTime) => {
        last = last.then(nextTurn).then(() => void order.push(`${name} ${namespace}`) ?? reportTime(ms));
        return last;
      };
      return { test };
    };
    const workers = new ScriptWorkers(worker("quick"), worker("slow"), 250);
    const run = (namespace, name, ms) => workers.of({ namespace, name }).test({ namespace, ms });
    await Promise.all([
      ...["a", "b", "c", "d", "e"].map((name) => run("busy", name, 250)),
      run("calm", "a", 1),
    ]);
    assert.deepEqual(order, [
      "quick busy",
      "quick calm",
      "quick busy",
      "quick busy",
      "slow busy",
      "slow busy",
    ]);
  });

  it("remembers who took a refused event, however many events another namespace has had refused", () => {
    const [retries, refused] = [new RetryTracker(), new Delivery(new Set(["a"]))];
    refused.reject(true);
    retries.end("calm", event(1), refused, 0);
    for (let id = 0; id < 6000; id++) retries.end("busy", event(id), refused, 0);
    assert.deepEqual([...retries.begin("calm", event(1), 0).acceptedBy], ["a"]);
  });
});
