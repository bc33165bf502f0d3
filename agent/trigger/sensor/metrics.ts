import { Counter, type Registry } from "prom-client";

export interface TriggerMetrics {
  /** An event counts once for each dependency that names it. */
  events: Counter<"result">;
  firings: Counter<"result">;
}

export function createMetrics(registry: Registry): TriggerMetrics {
  const counter = (name: string, help: string): Counter<"result"> =>
    new Counter({ name, help, labelNames: ["result"], registers: [registry] });
  return {
    events: counter(
      "undrift_trigger_events_total",
      "Events offered to Sensors: passed, filtered, failed or dropped.",
    ),
    firings: counter("undrift_trigger_firings_total", "Firings of triggers: succeeded, failed or dropped."),
  };
}
