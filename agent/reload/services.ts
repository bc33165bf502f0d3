import type { Engine } from "../engine/engine";
import type { LedgerSection } from "../engine/ledger/section";
import type { Requests } from "../replace/requests";
import type { Links } from "./dependencies";
import type { Announcer } from "./notify/event-recorder";
import type { WorkloadRecord } from "./record";
import type { Fleet } from "./restart-limiter";
import type { Scope } from "./scope";
import type { ReloadSettings } from "./settings";
import type { Sources } from "./sources/sources";

/** What all kinds of workload share. */
export interface Services {
  engine: Engine;
  settings: ReloadSettings;
  scope: Scope;
  sources: Sources;
  links: Links;
  fleet: Fleet;
  records: LedgerSection<WorkloadRecord>;
  announcer: Announcer;
  requests: Requests;
}
