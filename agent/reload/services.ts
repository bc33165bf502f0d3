import type { DependencyIndex } from "../../shared/features/reload/model/dependency-index";
import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { Engine } from "../engine/engine";
import type { LedgerSection } from "../engine/ledger/section";
import type { ReplacementRequests } from "../replace/requests";
import type { NamespaceFilter } from "./namespace-filter";
import type { ReloadEventRecorder } from "./notify/event-recorder";
import type { RestartLimiter } from "./pacing/restart-limiter";
import type { ReloadSettings } from "./settings";
import type { Sources } from "./sources/sources";

/** What all kinds of workload share. */
export interface ReloadServices {
  engine: Engine;
  settings: ReloadSettings;
  namespaces: NamespaceFilter;
  sources: Sources;
  dependencyIndex: DependencyIndex;
  limiter: RestartLimiter;
  records: LedgerSection<WorkloadRecord>;
  recorder: ReloadEventRecorder;
  requests: ReplacementRequests;
}
