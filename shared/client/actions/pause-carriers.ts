// A pause is an annotation. Its carrier is an object, a Namespace, or an agent's control ConfigMap.

import { CONTROL_CONFIG_MAP } from "../../features/common/annotations";
import { type ObjectRef, refKey } from "../../kube/objects";
import { membersOf } from "../../protocol/members";
import type { AgentStatus } from "../../protocol/status";
import type { AgentRequests } from "../requests";
import { isPause } from "../status/pauses";
import type { ActionTarget } from "../status/target";

export function namespaceRef(name: string): ObjectRef {
  return { apiVersion: "v1", kind: "Namespace", name };
}

export function controlRef(namespace: string): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", namespace, name: CONTROL_CONFIG_MAP };
}

export async function carriersOf(target: ActionTarget, requests: AgentRequests): Promise<ObjectRef[]> {
  if (target.type === "agent") return (await requests.agentNamespaces()).map(controlRef);
  return [target.type === "object" ? target.object : namespaceRef(target.namespace)];
}

/** The objects, and the Namespaces that they are in. */
export function withNamespaces(objects: readonly ObjectRef[]): ObjectRef[] {
  return objects.flatMap((object) =>
    object.namespace ? [object, namespaceRef(object.namespace)] : [object],
  );
}

export function reportsPause(status: AgentStatus, carrier: ObjectRef): boolean {
  const member = membersOf(status.agent).find(
    ({ namespace }) => refKey(controlRef(namespace)) === refKey(carrier),
  );
  return member?.agent?.paused ?? status.findingsOn(carrier).some(isPause);
}
