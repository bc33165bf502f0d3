import type { Engine } from "../../engine/engine";
import type { ArgoMeta } from "../argo-objects/argo-object";
import type { EventBus } from "../event-bus/event-bus";
import type { HttpGuard } from "../http/guard";
import type { EventStore } from "./event-store";
import type { LoopDetector } from "./loop-detector";
import type { TriggerMetrics } from "./metrics";
import type { RequestLimiter } from "./request-limiter";
import type { ScriptWorkers } from "./scripts";

/** What all Sensors share. */
export interface SensorServices {
  engine: Engine;
  bus: EventBus;
  metrics: TriggerMetrics;
  workers: ScriptWorkers;
  guard: HttpGuard;
  loops: LoopDetector;
}

/** How a running Sensor is heard. */
export interface SensorObserver {
  /** Its finding is out of date. */
  changed(): void;
  /** An event or a firing was waiting when the Sensor stopped, and will not come back. */
  lost(): void;
}

/** What the parts of one running Sensor share. */
export interface SensorContext extends SensorServices, SensorObserver {
  sensor: ArgoMeta;
  /** Asked at each attempt, so that work which waited never runs as an account that the Sensor has given up. */
  account(): string;
  store: EventStore;
  requests: RequestLimiter;
  signal: AbortSignal;
}
