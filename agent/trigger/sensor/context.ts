import type { Engine } from "../../engine/engine";
import type { Owner } from "../argo-objects/argo-object";
import type { Router } from "../event-bus/event-bus";
import type { HttpGuard } from "../http/guard";
import type { Saved } from "./event-store";
import type { Feedback } from "./loop-detector";
import type { TriggerMetrics } from "./metrics";
import type { Requests } from "./request-limiter";
import type { Workers } from "./scripts";

/** What all Sensors share. */
export interface SensorServices {
  engine: Engine;
  router: Router;
  metrics: TriggerMetrics;
  workers: Workers;
  guard: HttpGuard;
  feedback: Feedback;
}

/** How a running Sensor is heard. */
export interface Observer {
  /** Its finding is out of date. */
  changed(): void;
  /** An event or a firing was waiting when the Sensor stopped, and will not come back. */
  lost(): void;
}

/** What the parts of one running Sensor share. */
export interface SensorContext extends SensorServices, Observer {
  sensor: Owner;
  /** Asked at each attempt, so that work which waited never runs as an account that the Sensor has given up. */
  account(): string;
  saved: Saved;
  requests: Requests;
  signal: AbortSignal;
}
