import type { DependencyIndex } from "../../shared/features/reload/model/dependency-index";
import type { ReloadSettings } from "../../shared/features/reload/model/settings";
import type { Engine } from "../engine/engine";
import type { ReplacementRequests } from "../replace/requests";
import type { NamespaceFilter } from "./namespace-filter";
import type { ReloadEventRecorder } from "./notify/event-recorder";
import type { RestartLimiter } from "./pacing/restart-limiter";
import type { RecordStore } from "./record-store";
import type { SourceCaches } from "./sources/source-caches";
import type { StageReconciler } from "./staging/stage-reconciler";

/** What all of reload's reconcilers share. */
export interface ReloadServices {
  engine: Engine;
  settings: ReloadSettings;
  namespaces: NamespaceFilter;
  sources: SourceCaches;
  dependencyIndex: DependencyIndex;
  limiter: RestartLimiter;
  stages: StageReconciler;
  records: RecordStore;
  recorder: ReloadEventRecorder;
  requests: ReplacementRequests;
  /** The kinds that have a rollout profile, with their groups. */
  ownerKinds: readonly string[];
}
