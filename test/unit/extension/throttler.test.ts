import assert from "node:assert/strict";
import { mock } from "node:test";
import { Pacer } from "../../../extension/connection/throttler";

describe("a pacer", () => {
  let now;
  let runs;
  beforeEach(() => {
    [now, runs] = [0, []];
    mock.timers.enable({ apis: ["setTimeout"] });
    mock.method(performance, "now", () => now);
  });
  afterEach(() => mock.reset());

  function pacerCosting(ms) {
    const work = () => {
      runs.push(now);
      now += ms;
    };
    return new Pacer(work, { leastMs: 25, restFactor: 3 });
  }
  function askUntil(pacer, end) {
    while (now < end) {
      pacer.soon();
      now++;
      mock.timers.tick(1);
    }
  }

  it("runs at once after a calm, and makes few runs of a burst", () => {
    askUntil(pacerCosting(0), 60);
    assert.deepEqual(runs, [1, 26, 51]);
  });

  it("rests longer after work that took longer", () => {
    askUntil(pacerCosting(20), 200);
    assert.deepEqual(runs, [1, 81, 161]);
  });

  it("never rests for more than two seconds", () => {
    askUntil(pacerCosting(5000), 8000);
    assert.deepEqual(runs, [1, 7001]);
  });

  it("drops what was waiting when it is run now, or disposed of", () => {
    const pacer = pacerCosting(0);
    pacer.soon();
    pacer.now();
    mock.timers.tick(100);
    pacer.soon();
    pacer.dispose();
    askUntil(pacer, 100);
    assert.deepEqual(runs, [0]);
  });
});
