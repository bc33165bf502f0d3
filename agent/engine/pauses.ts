import type { Report } from "../../shared/features/common/report";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import type { Controller, ControllerSpec } from "./controller";
import type { Watches } from "./watch/watches";
import { type ControlAnnotations, NAMESPACE } from "./write/control";

interface PauseServices {
  watches: Watches;
  control: ControlAnnotations;
  controller(spec: ControllerSpec): Controller;
}

/** Publishes a finding for each pause, so that a pause shows before it has held a write back. */
export function reportPauses(services: PauseServices): void {
  const { watches, control } = services;
  const controller = services.controller({
    name: "pause",
    feature: "agent",
    dependsOn: [],
    reconcile: (object) => {
      if (!watches.metaOf(object)?.paused) return { findings: [] };
      const watchers = watches.covering(object).map(({ id }) => id);
      return { findings: [{ ...pauseReport(object, control.ref), watchers }] };
    },
  });
  watches.objectChanged.listen((before, after) => {
    const object = after ?? before;
    if (object && Boolean(before?.paused) !== Boolean(after?.paused)) controller.enqueue(object);
  });
  // The objects of a watcher that is removed go without an event.
  watches.stateChanged.listen(() => controller.enqueueAll());
}

function pauseReport(object: ObjectRef, control: ObjectRef): Report {
  const paused = (summary: string, writes: string, resume: string): Report => ({
    object,
    state: "inactive",
    reason: "PauseSet",
    summary,
    message: `Undrift ${writes}, because undrift.dev/paused is set on ${describeRef(object)}. To end the pause, run \`undrift resume ${resume}\`.`,
    actions: ["resume"],
  });
  const { kind, namespace, name } = object;
  if (refKey(object) === refKey(control))
    return paused("agent paused", "changes nothing", `--agent-namespace=${namespace}`);
  if (refKey(object) === refKey({ ...NAMESPACE, name }))
    return paused("namespace paused", "changes nothing in this namespace", `-n ${name}`);
  const target = `${kind.toLowerCase()}/${name}${namespace ? ` -n ${namespace}` : ""}`;
  return paused("paused", "sends no write to or for this object", target);
}
