import assert from "node:assert/strict";
import { RestartDebouncer } from "../../../agent/reload/pacing/restart-debouncer";
import { RestartLimiter } from "../../../agent/reload/pacing/restart-limiter";

/** The times at which a workload restarts, if its source changes at these times. */
function restartTimes(changes, debounceMs, keyOf = (_index) => "ConfigMap/a") {
  const debouncer = new RestartDebouncer();
  const due = new Map();
  const restarts = [];
  for (let now = 0; now <= changes.at(-1) + 400_000; now += 50) {
    const index = changes.indexOf(now);
    if (index >= 0) due.set(keyOf(index), { key: keyOf(index), source: { content: String(now) } });
    debouncer.observe([...due.values()], now);
    if (due.size === 0 || debouncer.delay([...due.values()], debounceMs, now).ms > 0) continue;
    restarts.push(now);
    debouncer.restarted(now);
    due.clear();
  }
  return restarts;
}

const every = (ms, duringMs) => Array.from({ length: duringMs / ms }, (_, index) => index * ms);

describe("reload: pacing", () => {
  it("waits for quiet, but never for more than 10 s", () => {
    assert.deepEqual(restartTimes([0, 1000], 2000), [3000]);
    assert.deepEqual(restartTimes(every(1000, 12_000), 2000, String), [10_000, 13_000]);
    assert.deepEqual(restartTimes([0, 1000], 0), [0, 1000]);
  });

  it("restarts at most 5 times for four changes a second during 15 s, and ends on the last", () => {
    assert.deepEqual(restartTimes(every(250, 15_000), 0), [0, 250, 500, 10_500, 19_750]);
    assert.deepEqual(restartTimes(every(250, 15_000), 2000), [10_000, 19_750]);
  });

  it("backs off at any rate, and rolls the last value out within a minute", () => {
    for (const intervalMs of [250, 3000, 10_000, 30_000]) {
      const changes = every(intervalMs, 900_000);
      const restarts = restartTimes(changes, 2000);
      assert.ok(restarts.length <= 12, `${restarts.length} restarts at ${intervalMs} ms`);
      assert.ok(restarts.at(-1) >= changes.at(-1) && restarts.at(-1) <= changes.at(-1) + 60_000);
    }
  });

  it("does not brake edits that are minutes apart", () => {
    assert.deepEqual(restartTimes(every(60_000, 600_000), 0), every(60_000, 600_000));
  });
});

describe("reload: limits that workloads share", () => {
  const [a, b, c, d] = ["a", "b", "c", "d"].map((name) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    namespace: "shop",
    name,
  }));

  it("gives out turns at the rate, and keeps each one's turn", () => {
    const limiter = new RestartLimiter({ rate: 10, maxRolling: 0 }, () => {});
    assert.deepEqual(
      [a, b, c, b].map((one) => limiter.admit(one, [], 1000)?.requeueAfterMs),
      [undefined, 100, 10_000, 100],
    );
    assert.equal(limiter.admit(b, [], 1100), undefined);
    assert.equal(limiter.admit(c, [], 1100).requeueAfterMs, 100);
  });

  it("passes a free place on when the next in line no longer wants it", () => {
    const enqueued = [];
    const limiter = new RestartLimiter({ rate: 0, maxRolling: 1 }, ({ name }) => enqueued.push(name));
    assert.deepEqual(
      [a, b, c].map((one) => limiter.admit(one, [], 0)?.type),
      [undefined, "cap", "cap"],
    );
    limiter.report(a, "idle");
    limiter.withdraw(b);
    assert.deepEqual(enqueued, ["b", "c"]);
  });

  it("holds only the change on which three have stalled, and only while they have", () => {
    const enqueued = [];
    const limiter = new RestartLimiter({ rate: 0, maxRolling: 0 }, ({ name }) => enqueued.push(name));
    for (const one of [a, b, c]) limiter.report(one, { stalledOn: ["bad"] });
    assert.equal(limiter.admit(d, ["good"], 0), undefined);
    assert.deepEqual(limiter.admit(d, ["good", "bad"], 0), { type: "stalls", stalled: [a, b, c] });
    limiter.report(a, "idle");
    assert.deepEqual(enqueued, ["d"]);
    assert.equal(limiter.admit(d, ["bad"], 0), undefined);
  });
});
