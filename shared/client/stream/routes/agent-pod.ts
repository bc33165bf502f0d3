import * as v from "valibot";
import { AGENT_POD_SELECTOR, DEFAULT_STATUS_PORT, STATUS_PORT_NAME } from "../../../protocol/endpoint";
import { NoAgentError } from "../../cluster/failures";

export interface PodPort {
  namespace: string;
  name: string;
  port: number;
}

/** Helps to choose among replicas. */
export interface PodHint {
  /** The pod that a standby has named. */
  leader?: string;
  /** The pod of the last attempt, which may be dead although Kubernetes does not know it yet. */
  tried?: string;
}

const AgentPod = v.object({
  metadata: v.object({
    name: v.string(),
    creationTimestamp: v.optional(v.string(), ""),
    deletionTimestamp: v.optional(v.string()),
  }),
  spec: v.object({
    containers: v.array(
      v.object({
        ports: v.optional(v.array(v.object({ name: v.optional(v.string()), containerPort: v.number() })), []),
      }),
    ),
  }),
  status: v.object({
    phase: v.optional(v.string(), "Pending"),
    conditions: v.optional(v.array(v.object({ type: v.string(), status: v.string() })), []),
  }),
});
type AgentPod = v.InferOutput<typeof AgentPod>;

/** Takes a pod that is not ready if there is no other, since its stream says what it is waiting for. */
export function chooseAgentPod(
  objects: readonly unknown[],
  namespace: string,
  context: string,
  hint: PodHint = {},
): PodPort {
  const [pod] = objects
    .map((object) => v.parse(AgentPod, object))
    .sort(
      (a, b) =>
        rank(b, hint) - rank(a, hint) ||
        b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp),
    );
  if (!pod) {
    throw new NoAgentError(
      `There is no Undrift agent in ${context}: no pod in ${namespace} has the label ${AGENT_POD_SELECTOR}.`,
    );
  }
  const { name } = pod.metadata;
  if (phaseOf(pod) !== "Running") {
    throw new Error(
      `The agent in ${context} is not running: its pod ${namespace}/${name} is ${phaseOf(pod)}.`,
    );
  }
  const named = pod.spec.containers
    .flatMap(({ ports }) => ports)
    .find((port) => port.name === STATUS_PORT_NAME);
  return { namespace, name, port: named?.containerPort ?? DEFAULT_STATUS_PORT };
}

function phaseOf(pod: AgentPod): string {
  return pod.metadata.deletionTimestamp ? "Terminating" : pod.status.phase;
}

function rank(pod: AgentPod, { leader, tried }: PodHint): number {
  if (phaseOf(pod) !== "Running") return 0;
  if (pod.metadata.name === leader) return 4;
  if (pod.metadata.name === tried) return 1;
  return pod.status.conditions.some(({ type, status }) => type === "Ready" && status === "True") ? 3 : 2;
}
