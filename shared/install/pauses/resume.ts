import { RELOADED } from "../../features/reload/annotations";
import { hasPausedRollout, isPausedByAnother } from "../../features/reload/pause";
import type { ApiClient } from "../../kube/api/api-client";
import { hasStatus } from "../../kube/errors";
import { describeRef, type KubeObject, type ObjectRef } from "../../kube/objects";
import { type Permission, permissionOn } from "../../kube/rbac";
import { DEPLOYMENTS } from "../../kube/resources";
import { messageOf } from "../../util/text";
import type { PauseScope } from "./scope";

export function needsToEndPauses(scope: PauseScope | undefined): Permission[] {
  if (!scope) return [];
  return namespacesOf(scope).flatMap((namespace) =>
    ["list", "patch"].map((verb) => permissionOn(DEPLOYMENTS, verb, namespace)),
  );
}

/** Resumes each Deployment that an agent paused, and no other. Returns them. A failure does not stop the others. */
export async function endPauses(client: ApiClient, scope: PauseScope): Promise<ObjectRef[]> {
  const { except = [], pausedAtKey } = scope;
  const isOurs = (deployment: KubeObject): boolean => {
    const annotations = deployment.metadata.annotations ?? {};
    const isMarked = pausedAtKey in annotations && RELOADED in annotations;
    return isMarked && hasPausedRollout(deployment) && !isPausedByAnother(deployment, pausedAtKey);
  };
  const paused: ObjectRef[] = [];
  for (const namespace of namespacesOf(scope)) {
    await client.list({ resource: DEPLOYMENTS, namespace }, (deployment) => {
      const { namespace = "", name } = deployment.metadata;
      if (isOurs(deployment) && !except.includes(namespace))
        paused.push({ apiVersion: "apps/v1", kind: "Deployment", namespace, name });
    });
  }

  const body = { metadata: { annotations: { [pausedAtKey]: null } }, spec: { paused: false } };
  const failures: string[] = [];
  for (const ref of paused) {
    await client
      .write({ verb: "patch", resource: DEPLOYMENTS, namespace: ref.namespace, name: ref.name, body })
      .catch((error: unknown) => {
        if (!hasStatus(error, 404)) failures.push(`${describeRef(ref)} is still paused: ${messageOf(error)}`);
      });
  }
  if (failures.length > 0) throw new Error(failures.join("; "));
  return paused;
}

function namespacesOf({ namespaces }: PauseScope): readonly (string | undefined)[] {
  return namespaces.length > 0 ? namespaces : [undefined];
}
