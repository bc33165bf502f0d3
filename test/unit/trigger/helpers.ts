import assert from "node:assert/strict";
import fc from "fast-check";
import { createEvent } from "../../../shared/features/trigger/events/event";
import { readSensor } from "../../../shared/features/trigger/spec/sensor";
import { serialize } from "../../../shared/util/interpreter/json";

export const SEEDED = { seed: 20260718, numRuns: 300 };

/** A JSON value whose keys include those that a prototype has. */
export const anyKey = fc.oneof(
  fc.string({ minLength: 1 }),
  fc.constantFrom("__proto__", "constructor", "0", "-1", "#", "a.b"),
);
export const anyJson = fc.jsonValue({ maxDepth: 3 }).map((value) => JSON.parse(JSON.stringify(value)));

export const DEPENDENCY = { name: "push", eventSourceName: "hooks", eventName: "push" };
export const LOG = { template: { name: "note", log: {} } };

export function sensor(spec = {}) {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Sensor",
    spec: { dependencies: [DEPENDENCY], triggers: [LOG], ...spec },
  };
}

export function eventSource(spec) {
  return { apiVersion: "argoproj.io/v1alpha1", kind: "EventSource", spec };
}

export function specOf(fields) {
  const { spec, lints } = readSensor(sensor(fields));
  assert.ok(spec, lints.map(({ message }) => message).join("\n"));
  return spec;
}

export function event(payload, time = "2026-07-18T12:00:00Z") {
  return createEvent("webhook", "hooks", "push", serialize(payload), Date.parse(time));
}

/** A parameter from the dependency `push`. */
export function from(src, dest?, operation?) {
  return {
    src: { dependencyName: "push", ...(typeof src === "string" ? { dataKey: src } : src) },
    dest,
    operation,
  };
}
