import type { ConfigDependencies } from "../../shared/features/reload/model/dependency-index";
import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { Engine } from "../engine/engine";
import type { LedgerSection } from "../engine/ledger/section";
import type { Requests } from "../replace/requests";
import type { Scope } from "./namespace-filter";
import type { ReloadEventRecorder } from "./notify/event-recorder";
import type { RestartLimiter } from "./pacing/restart-limiter";
import type { ReloadSettings } from "./settings";
import type { Sources } from "./sources/sources";

/** What all kinds of workload share. */
export interface Services {
  engine: Engine;
  settings: ReloadSettings;
  scope: Scope;
  sources: Sources;
  links: ConfigDependencies;
  fleet: RestartLimiter;
  records: LedgerSection<WorkloadRecord>;
  announcer: ReloadEventRecorder;
  requests: Requests;
}
