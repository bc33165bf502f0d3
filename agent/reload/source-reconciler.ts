import { SOURCE_KINDS } from "../../shared/features/reload/annotations";
import { type ConfigSource, sourceRef } from "../../shared/features/reload/model/source";
import type { Workload } from "../../shared/features/reload/model/workload";
import { type LocalSourceRef, sourceKey } from "../../shared/features/reload/references";
import { restarts } from "../../shared/features/reload/restart-rules";
import type { ObjectRef } from "../../shared/kube/objects";
import type { Condition, Report } from "../../shared/protocol/report";
import { count } from "../../shared/util/text";
import type { Cache } from "../engine/watch/cache";
import type { ReloadServices } from "./services";

/** Gives each source that carries one of Reloader's annotations a finding that says what comes of it. */
export function reportOnSources(
  caches: ReadonlyMap<string, Cache<Workload>>,
  services: ReloadServices,
): void {
  const { engine, sources, dependencyIndex, namespaces: scope } = services;

  const restartedBy = (source: LocalSourceRef, namespace: string | undefined): ObjectRef[] =>
    dependencyIndex.dependentsOf(source, namespace).filter((ref) => {
      const workload = caches.get(ref.kind)?.get(ref);
      return (
        workload &&
        dependencyIndex
          .of(workload)
          .some((dependency) => dependency.key === sourceKey(source) && restarts(dependency.decision))
      );
    });

  const findingsOn = (object: ObjectRef): Report[] => {
    const kind = SOURCE_KINDS.find((known) => known === object.kind);
    const source = kind && sources.get({ kind, name: object.name }, object.namespace);
    if (!kind || !source?.annotated) return [];
    const related = restartedBy({ kind, name: object.name }, object.namespace);
    return [{ object, ...verdictOn(source, related.length, services), related }];
  };

  const controller = engine.controller({
    name: "reload-source",
    feature: "reload",
    dependsOn: [...sources.views, ...scope.views],
    reconcile: (object) => ({ findings: findingsOn(object) }),
  });
  sources.changed.listen((_, { meta, before, after }) => {
    if (before?.annotated || after?.annotated) controller.enqueue(meta);
  });
  scope.changed.listen(() => controller.enqueueAll());
  for (const cache of caches.values()) {
    cache.changed.listen(({ meta: { namespace }, before, after }) => {
      if (
        before?.templateHash === after?.templateHash &&
        JSON.stringify(before?.rules) === JSON.stringify(after?.rules)
      )
        return;
      for (const source of [...(before?.references ?? []), ...(after ? dependencyIndex.of(after) : [])]) {
        if (sources.get(source, namespace)?.annotated) controller.enqueue(sourceRef(source, namespace));
      }
    });
  }
}

function verdictOn(
  source: ConfigSource,
  workloads: number,
  { settings: { keys }, namespaces: scope }: ReloadServices,
): Condition {
  const nothing = (reason: string, because: string): Condition => ({
    state: "inactive",
    reason,
    summary: "a change restarts nothing",
    message: `A change to it restarts nothing, because ${because}.`,
  });
  const excluded = scope.excludes(source.meta.namespace);
  if (excluded) return nothing("NamespaceExcluded", excluded);
  if (!source.selected)
    return nothing("SourceNotSelected", "its labels do not pass --resource-label-selector");
  if (source.ignore) return nothing("SourceIgnored", `it has ${keys.ignore}`);
  if (workloads > 0) {
    const summary = `a change restarts ${count(workloads, "workload")}`;
    return {
      state: "in-sync",
      reason: "Watching",
      summary,
      message: `A change to it restarts ${count(workloads, "workload")}.`,
    };
  }
  if (source.match) return nothing("NoSearch", `no workload that uses it has ${keys.search}: "true"`);
  return nothing(
    "NotAsked",
    `no workload asks for that; ${keys.auto} belongs on the workload, and ${keys.match} must be "true"`,
  );
}
