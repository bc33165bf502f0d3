import { SOURCE_KINDS } from "../../shared/features/reload/annotations";
import { sourceRef } from "../../shared/features/reload/model/source";
import { sourceKey } from "../../shared/features/reload/references";
import { reportOnConfigSource } from "../../shared/features/reload/report/source-report";
import { restarts } from "../../shared/features/reload/restart-rules";
import type { ObjectRef } from "../../shared/kube/objects";
import type { ReconcileResult } from "../engine/controller";
import type { ReloadServices } from "./services";

/** Gives each source that has one of Reloader's annotations a finding that says what a change to it restarts. */
export function setUpSourceReconciler(services: ReloadServices): void {
  const { engine, sources, dependencyIndex, namespaces, settings } = services;

  const reconcile = ({ kind: anyKind, namespace, name }: ObjectRef): ReconcileResult => {
    const kind = SOURCE_KINDS.find((known) => known === anyKind);
    const source = kind && sources.get({ kind, name }, namespace);
    if (!kind || !source?.annotated) return { findings: [] };
    const workloads = dependencyIndex
      .dependentsOf({ kind, name }, namespace)
      .filter((workload) =>
        dependencyIndex
          .of(workload)
          .some(({ key, decision }) => key === sourceKey({ kind, name }) && restarts(decision)),
      );
    const excluded = namespaces.excludes(namespace);
    return { findings: [reportOnConfigSource({ source, workloads, excluded, settings })] };
  };

  const dependsOn = [...sources.views, ...namespaces.views];
  const controller = engine.controller({ name: "reload-source", feature: "reload", dependsOn, reconcile });
  sources.changed.listen((_, { meta, before, after }) => {
    if (before?.annotated || after?.annotated) controller.enqueue(meta);
  });
  dependencyIndex.dependentsChanged.listen((source, namespace) => {
    if (sources.get(source, namespace)?.annotated) controller.enqueue(sourceRef(source, namespace));
  });
  namespaces.changed.listen(() => controller.enqueueAll());
}
