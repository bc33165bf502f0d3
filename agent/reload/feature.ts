import { DependencyIndex } from "../../shared/features/reload/model/dependency-index";
import { parseRecordKey, WorkloadRecord } from "../../shared/features/reload/model/record";
import type { ObjectRef } from "../../shared/kube/objects";
import { WORKLOAD_API_VERSIONS, type WorkloadKind } from "../../shared/kube/workloads";
import type { Engine } from "../engine/engine";
import type { Feature } from "../engine/feature";
import type { ReplacementRequests } from "../replace/requests";
import { flags } from "./flags";
import { NamespaceFilter } from "./namespace-filter";
import { ReloadEventRecorder } from "./notify/event-recorder";
import { RestartLimiter } from "./pacing/restart-limiter";
import { endPausePeriods } from "./pause-reconciler";
import { CronJobRestarter } from "./restart/cron-jobs";
import { JobRestarter } from "./restart/jobs";
import { rolloutRestarters, stampingRestarters } from "./restart/patch";
import { NO_TEMPLATE } from "./restart/restarter";
import type { ReloadServices } from "./services";
import { type ReloadSettings, readSettings } from "./settings";
import { reportOnSources } from "./source-reconciler";
import { Sources } from "./sources/sources";
import { callWebhookOnChange } from "./webhook-reconciler";
import { WorkloadReconciler } from "./workload-reconciler";

type Wake = (workload: ObjectRef) => void;

export const reload = (requests: ReplacementRequests): Feature<typeof flags> => ({
  name: "reload",
  flags,
  setUp(engine, values) {
    const settings = readSettings(values, engine.settings.scope === undefined);
    const wake: Wake = (workload) => keepers.get(workload.kind)?.controller.enqueue(workload);
    const services = openServices(engine, settings, requests, wake);
    const byKind = openKeepers(services, wake);
    const keepers = new Map(Object.entries(byKind));
    const { sources, dependencyIndex, records } = services;

    const apiVersions: Record<string, string> = { ...WORKLOAD_API_VERSIONS };
    requests.progressed.listen(wake);
    requests.served.listen((kind) => {
      if (keepers.has(kind.type.kind)) return;
      keepers.set(kind.type.kind, new WorkloadReconciler(kind, NO_TEMPLATE, services));
      apiVersions[kind.type.kind] = kind.type.apiVersion;
    });

    sources.changed.listen((source, { meta: { namespace }, before, after }) => {
      if (!before) dependencyIndex.offer(source, namespace);
      for (const workload of dependencyIndex.dependentsOf(source, namespace))
        keepers.get(workload.kind)?.sourceChanged(workload);
      if (!after) dependencyIndex.withdraw(source, namespace);
    });
    // The record of a workload that was deleted while the agent was down has nothing else to wake it.
    engine.ledger.replaced.listen(() => {
      for (const workload of records.keys().flatMap((key) => parseRecordKey(key, apiVersions) ?? []))
        wake(workload);
    });

    endPausePeriods(byKind.Deployment.workloads, services);
    reportOnSources(new Map([...keepers].map(([kind, { workloads }]) => [kind, workloads])), services);
    if (settings.webhook) callWebhookOnChange(settings.webhook, services);
  },
});

function openServices(
  engine: Engine,
  settings: ReloadSettings,
  requests: ReplacementRequests,
  wake: Wake,
): ReloadServices {
  const sources = new Sources(engine, settings);
  return {
    engine,
    settings,
    sources,
    requests,
    namespaces: new NamespaceFilter(engine, settings),
    dependencyIndex: new DependencyIndex(sources, settings),
    limiter: new RestartLimiter(settings, wake),
    records: engine.ledger.section("reload", WorkloadRecord),
    recorder: new ReloadEventRecorder(engine, process.env),
  };
}

/** A kind that is off is watched too, so that its workloads can be told why nothing happens. */
function openKeepers(services: ReloadServices, wake: Wake): Record<WorkloadKind, WorkloadReconciler> {
  const { engine, settings } = services;
  const stamping = stampingRestarters(engine, settings.keys);
  const cronJobs = new CronJobRestarter(engine, wake);
  return {
    Deployment: new WorkloadReconciler("Deployment", stamping, services),
    StatefulSet: new WorkloadReconciler("StatefulSet", stamping, services),
    DaemonSet: new WorkloadReconciler("DaemonSet", stamping, services),
    CronJob: new WorkloadReconciler("CronJob", cronJobs, services, [cronJobs.runs]),
    Job: new WorkloadReconciler("Job", new JobRestarter(engine, wake), services),
    Rollout: new WorkloadReconciler("Rollout", rolloutRestarters(engine), services),
  };
}
