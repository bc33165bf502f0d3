import type { Engine } from "../../engine/engine";
import type { Owner } from "../common/declared";
import type { TriggerMetrics } from "../common/metrics";
import type { Router } from "../common/router";
import type { HttpGuard } from "../http/guard";
import type { Feedback } from "./feedback";
import type { Requests } from "./requests";
import type { Saved } from "./saved";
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
