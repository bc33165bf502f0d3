import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import { WorkQueue } from "../../../agent/engine/work-queue";

function controlled(concurrency: number) {
  const started = [];
  const finishers = new Map();
  const queue = new WorkQueue(
    (key) => {
      started.push(key);
      return new Promise((resolve) => finishers.set(key, resolve));
    },
    { workers: concurrency, perNamespace: concurrency },
  );
  const settle = async () => {
    await turn();
    await turn();
  };
  return {
    queue,
    started,
    settle,
    add: (...keys) => {
      for (const key of keys) queue.add(key, key);
      return settle();
    },
    finish: (key) => {
      finishers.get(key)();
      return settle();
    },
  };
}

describe("the work queue", () => {
  it("runs nothing until it is open, then each key once, in order, within its bound", async () => {
    const { queue, started, add, finish, settle } = controlled(2);
    await add("a", "b", "a", "c");
    assert.deepEqual(started, []);
    queue.open();
    await settle();
    assert.deepEqual(started, ["a", "b"]);
    await finish("b");
    assert.deepEqual(started, ["a", "b", "c"]);
  });

  it("runs a key again if it was added while it ran, and only then answers who waits", async () => {
    const { queue, started, add, finish } = controlled(4);
    queue.open();
    await add("a");
    let answered = false;
    void queue.run("a", "a").then(() => {
      answered = true;
    });
    await add("a");
    assert.deepEqual(started, ["a"]);
    await finish("a");
    assert.deepEqual([started, answered], [["a", "a"], false]);
    await finish("a");
    assert.deepEqual([started.length, answered, queue.depth], [2, true, 0]);
  });

  it("keeps the earliest delay, and forgets it once the key has run", async () => {
    const ran = new Promise((resolve) => {
      const queue = new WorkQueue(async () => resolve(queue), { workers: 1, perNamespace: 1 });
      queue.open();
      for (const delay of [3_600_000, 1, 2 ** 40]) queue.addAfter("a", "a", delay);
    });
    const queue = await ran;
    await turn();
    assert.equal(queue.has("a"), false);
  });
});
