import * as v from "valibot";
import type { KubeObject } from "../../kube/objects";
import { DEPLOYMENTS, EVENTS } from "../../kube/resources";
import { type AgentPod, Conditions, describeContainerFailure, describePod, oneLine } from "./agent-pod";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";
import { undefinedIfForbidden } from "./failures";

const AGENT_DEPLOYMENT = "undrift";

const Deployment = v.object({
  spec: v.object({ replicas: v.optional(v.number(), 1) }),
  status: v.optional(v.object({ conditions: Conditions }), {}),
});
const Warning = v.object({ message: v.optional(v.string()), lastTimestamp: v.nullish(v.string(), "") });

/**
 * Why no agent runs, where its pods' own status does not tell: what its Deployment says if it has no pod, or the last
 * warning about a pod that does not start. Undefined if these have nothing to add, or the user may not read them.
 */
export async function findCauseBeyondPods(
  { client }: Cluster,
  namespace: string,
  pods: readonly AgentPod[],
  signal?: AbortSignal,
): Promise<string | undefined> {
  const call = { namespace, signal, timeoutMs: REQUEST_TIMEOUT_MS };
  if (pods.length === 0) {
    const deployment = await client
      .get({ ...call, resource: DEPLOYMENTS, name: AGENT_DEPLOYMENT })
      .catch(undefinedIfForbidden);
    return deployment && describeDeploymentWithoutPods(deployment, namespace);
  }

  // A volume that cannot be mounted, or a sandbox that cannot be made, shows only in an Event.
  const pod = pods.find(isStarting);
  if (!pod) return undefined;
  const query = { fieldSelector: `involvedObject.uid=${pod.metadata.uid},type=Warning` };
  const events = await client.listAll({ ...call, resource: EVENTS, query }).catch(undefinedIfForbidden);
  const [last] = v
    .parse(v.array(Warning), events ?? [])
    .sort((a, b) => b.lastTimestamp.localeCompare(a.lastTimestamp));
  return last?.message && `${describePod(pod, namespace)}. Its last warning: ${oneLine(last.message)}`;
}

/** Why the API server refuses the ReplicaSet's pods, such as a quota or a pod security level. */
export function podRefusalOf(deployment: KubeObject): string | undefined {
  const { conditions } = v.parse(Deployment, deployment).status;
  return oneLine(
    conditions.find(({ type, status }) => type === "ReplicaFailure" && status === "True")?.message,
  );
}

function describeDeploymentWithoutPods(deployment: KubeObject, namespace: string): string {
  const subject = `its Deployment ${namespace}/${AGENT_DEPLOYMENT}`;
  if (v.parse(Deployment, deployment).spec.replicas === 0)
    return `${subject} is scaled to 0. Run kubectl -n ${namespace} scale deployment ${AGENT_DEPLOYMENT} --replicas=1`;
  const refusal = podRefusalOf(deployment);
  return refusal ? `${subject} cannot create a pod: ${refusal}` : `${subject} has no pod yet`;
}

function isStarting(pod: AgentPod): boolean {
  const { phase, conditions } = pod.status;
  const isScheduled = conditions.some(({ type, status }) => type === "PodScheduled" && status === "True");
  return (
    phase === "Pending" && isScheduled && !pod.metadata.deletionTimestamp && !describeContainerFailure(pod)
  );
}
