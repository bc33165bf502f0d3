import type { Engine } from "../engine/engine";
import type { LedgerSection } from "../engine/ledger/section";
import type { Requests } from "../replace/requests";
import type { ConfigDependencies } from "./dependencies";
import type { ReloadEventRecorder } from "./notify/event-recorder";
import type { WorkloadRecord } from "./record";
import type { RestartLimiter } from "./restart-limiter";
import type { Scope } from "./scope";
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
