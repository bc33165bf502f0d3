import { CONTROL_CONFIG_MAP, isPaused, PAUSED } from "../features/common/annotations";
import { describeRef, type ObjectRef } from "../kube/objects";
import type { Edit } from "./edits";
import { NAMESPACE, type ObjectSet } from "./objects";
import type { Lister } from "./reader";
import type { AgentSettings, Agents } from "./settings";

/** What every stage of a preview works from. */
export interface PreviewContext {
  agents: Agents;
  lister: Lister;
  edits: readonly Edit[];
  /** Namespaces that are taken to exist, because they are named where Namespaces cannot be listed. */
  assumedNamespaces: ReadonlySet<string>;
  now: number;
}

/** The objects once the mirrors have settled, without the edits and with them. */
export interface Outcomes {
  before: ObjectSet;
  after: ObjectSet;
}

/** Why the agent writes nothing to or for these objects, if one of them is paused. It completes "because". */
export function pauseOf(
  subjects: readonly ObjectRef[],
  agent: AgentSettings,
  objects: ObjectSet,
): string | undefined {
  const control = {
    apiVersion: "v1",
    kind: "ConfigMap",
    namespace: agent.namespace,
    name: CONTROL_CONFIG_MAP,
  };
  const carriers = [
    control,
    ...subjects.flatMap((one) => [{ ...NAMESPACE, name: one.namespace ?? "" }, one]),
  ];
  const paused = carriers.find((carrier) => {
    const object = objects.get(carrier);
    // The control ConfigMap is read only if it is edited, since few users may read it.
    return object ? isPaused(object.metadata.annotations) : carrier === control && agent.paused;
  });
  return paused && `${PAUSED} is set on ${describeRef(paused)}`;
}
