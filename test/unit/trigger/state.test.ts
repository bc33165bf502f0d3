import assert from "node:assert/strict";
import { planConditions } from "../../../agent/trigger/argo-objects/status";
import { LoopDetector } from "../../../agent/trigger/sensor/loop-detector";
import { QueueLimit } from "../../../agent/trigger/sensor/queue-limit";
import { Shares } from "../../../agent/trigger/shares/shares";
import { goTime, parseGoTime } from "../../../shared/features/trigger/source-types/calendar/listener";
import { event } from "./helpers";

const NOW = Date.parse("2026-07-18T12:00:00Z");

describe("status conditions", () => {
  const stored = [
    { type: "Deployed", status: "False", reason: "A", message: "a", lastTransitionTime: "then" },
    { type: "Other", status: "True" },
  ];

  it("are not written when they say the same", () => {
    assert.equal(planConditions(stored, { Deployed: { reason: "A", message: "a" } }, NOW), undefined);
  });

  it("keep their time until the status turns, and keep others' conditions", () => {
    assert.deepEqual(planConditions(stored, { Deployed: { reason: "B", message: "b" } }, NOW), [
      { ...stored[0], reason: "B", message: "b" },
      stored[1],
    ]);
    assert.equal(
      planConditions(stored, { Deployed: undefined }, NOW)[0].lastTransitionTime,
      "2026-07-18T12:00:00Z",
    );
  });
});

describe("the brake on Sensors that feed themselves", () => {
  const target = { apiVersion: "v1", kind: "ConfigMap", namespace: "a", name: "b" };
  const echoOf = (version) =>
    new Map([["a", { ...event({}), about: { ...target, version: String(version) } }]]);

  it("lets ten rounds pass, then doubles the wait up to a minute", () => {
    const loops = new LoopDetector();
    const waits = Array.from({ length: 18 }, (_, round) => {
      const waitMs = loops.waitMs(echoOf(round));
      loops.recordWrite(echoOf(round), target, String(round + 1), NOW);
      return waitMs / 1000;
    });
    assert.deepEqual(waits, [...Array(10).fill(0), 1, 2, 4, 8, 16, 32, 60, 60]);
    assert.equal(loops.waitMs(echoOf(99)), 0, "someone else's change to the same object");
  });
});

describe("the limit on a queue", () => {
  it("turns events away past its size, counts them, and takes more once there is room", () => {
    const limit = new QueueLimit("shop", new Shares().events);
    const large = [{ data: "x".repeat(8 * 1024 * 1024) }];
    const [first, second, third] = [1, 2, 3].map(() => limit.reserve(large));
    assert.deepEqual([typeof second, third, limit.overflow.dropped], ["function", undefined, 1]);
    first();
    assert.equal(typeof limit.reserve(large), "function");
  });
});

describe("a calendar's times", () => {
  it("are written as Go writes them", () => {
    assert.deepEqual(
      [0, 1, 100, 120].map((ms) => goTime(NOW + ms).slice(11)),
      ["12:00:00 +0000 UTC", "12:00:00.001 +0000 UTC", "12:00:00.1 +0000 UTC", "12:00:00.12 +0000 UTC"],
    );
  });

  it("are read as Argo stored them", () => {
    assert.equal(parseGoTime("2026-07-18 14:00:00.001234567 +0200 CEST m=+60.0"), NOW + 1);
    assert.ok(Number.isNaN(parseGoTime("soon")));
  });
});
