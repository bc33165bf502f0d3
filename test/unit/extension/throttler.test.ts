import assert from "node:assert/strict";
import { mock } from "node:test";
import { Throttler } from "../../../extension/connection/throttler";

describe("a throttler", () => {
  let now;
  let runs;
  beforeEach(() => {
    [now, runs] = [0, []];
    mock.timers.enable({ apis: ["setTimeout"] });
    mock.method(performance, "now", () => now);
  });
  afterEach(() => mock.reset());

  function throttlerCosting(ms) {
    const work = () => {
      runs.push(now);
      now += ms;
    };
    return new Throttler(work, { minDelayMs: 25, delayFactor: 3 });
  }
  function scheduleUntil(throttler, end) {
    while (now < end) {
      throttler.schedule();
      now++;
      mock.timers.tick(1);
    }
  }

  it("runs at once when idle, and merges a burst into few runs", () => {
    scheduleUntil(throttlerCosting(0), 60);
    assert.deepEqual(runs, [1, 26, 51]);
  });

  it("waits longer after work that took longer", () => {
    scheduleUntil(throttlerCosting(20), 200);
    assert.deepEqual(runs, [1, 81, 161]);
  });

  it("never waits for more than two seconds", () => {
    scheduleUntil(throttlerCosting(5000), 8000);
    assert.deepEqual(runs, [1, 7001]);
  });

  it("drops what was waiting when it is run now, or disposed of", () => {
    const throttler = throttlerCosting(0);
    throttler.schedule();
    throttler.runNow();
    mock.timers.tick(100);
    throttler.schedule();
    throttler.dispose();
    scheduleUntil(throttler, 100);
    assert.deepEqual(runs, [0]);
  });
});
