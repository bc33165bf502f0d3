import type { ObjectRef } from "../../../shared/kube/objects";
import type { Controller, ReconcileResult } from "../../engine/controller";
import type { Engine } from "../../engine/engine";
import type { Cache, CacheStatus } from "../../engine/watch/cache";
import type { Admission } from "./admission";
import type { ArgoObject } from "./argo-object";

/** Makes a controller that reconciles an object when it changes, and when its admission may have changed. */
export function createArgoController<Spec>(
  name: string,
  cache: Cache<ArgoObject<Spec>>,
  {
    engine,
    admission,
    dependsOn,
  }: { engine: Engine; admission: Admission; dependsOn: readonly CacheStatus[] },
  reconcile: (object: ObjectRef) => Promise<ReconcileResult>,
): Controller {
  const controller = engine.controller({ name, feature: "trigger", dependsOn, reconcile });
  const byNamespace = cache.index(({ meta }) => [meta.namespace]);
  cache.changed.listen(({ meta }) => {
    admission.startWatches();
    controller.enqueue(meta);
  });
  admission.changed.listen((namespace) => {
    for (const { meta } of namespace === undefined ? cache.values() : byNamespace.get(namespace))
      controller.enqueue(meta);
  });
  return controller;
}
