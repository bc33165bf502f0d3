import * as v from "valibot";
import { qualifiedName } from "../../kube/objects";
import { truncate } from "../../util/text";

const AGENT_CONTAINER = "undrift";
const MAX_MESSAGE_LENGTH = 400;

/** A container waits for these in every ordinary start. */
const STARTING = ["PodInitializing", "ContainerCreating"];

const Explained = { reason: v.optional(v.string()), message: v.optional(v.string()) };
const Termination = v.object({ exitCode: v.number(), ...Explained });
const ContainerState = v.object({
  waiting: v.optional(v.object(Explained)),
  terminated: v.optional(Termination),
});
const ContainerStatus = v.object({
  name: v.string(),
  state: v.optional(ContainerState, {}),
  lastState: v.optional(ContainerState, {}),
});

export const Conditions = v.optional(
  v.array(v.object({ type: v.string(), status: v.string(), ...Explained })),
  [],
);

export const AgentPod = v.object({
  metadata: v.object({
    name: v.string(),
    uid: v.optional(v.string()),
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
    ...Explained,
    conditions: Conditions,
    initContainerStatuses: v.optional(v.array(ContainerStatus), []),
    containerStatuses: v.optional(v.array(ContainerStatus), []),
  }),
});
export type AgentPod = v.InferOutput<typeof AgentPod>;

/** A sidecar that fails does not keep the agent from running. */
export function isAgentRunning({ metadata, status }: AgentPod): boolean {
  const state = status.containerStatuses.find(({ name }) => name === AGENT_CONTAINER)?.state;
  return status.phase === "Running" && !metadata.deletionTimestamp && !state?.waiting && !state?.terminated;
}

export function isPodReady(pod: AgentPod): boolean {
  const { conditions } = pod.status;
  return isAgentRunning(pod) && conditions.some(({ type, status }) => type === "Ready" && status === "True");
}

/** Such as `its pod ops/undrift-1 is Pending. The container unpack waits (ImagePullBackOff): ...`. */
export function describePod(pod: AgentPod, namespace: string): string {
  const { metadata, status } = pod;
  const subject = `its pod ${qualifiedName({ namespace, name: metadata.name })}`;
  if (metadata.deletionTimestamp) return `${subject} is Terminating`;
  const state = status.phase === "Running" ? "not ready" : status.phase;
  const unscheduled = status.conditions.find((one) => one.type === "PodScheduled" && one.status === "False");
  const cause = oneLine(status.message) ?? describeContainerFailure(pod) ?? oneLine(unscheduled?.message);
  return cause ? `${subject} is ${state}. ${cause}` : `${subject} is ${state}`;
}

/** A sentence on the first container that has failed or cannot start. Undefined if there is none. */
export function describeContainerFailure({ status }: AgentPod): string | undefined {
  for (const { name, state, lastState } of [...status.initContainerStatuses, ...status.containerStatuses]) {
    const { reason = "", message } = state.waiting ?? {};
    const termination = state.terminated ?? (reason === "CrashLoopBackOff" && lastState.terminated);
    if (termination && termination.exitCode !== 0)
      return `The container ${name} ${describeExit(termination)}`;
    if (reason && !STARTING.includes(reason))
      return `The container ${name} waits (${reason})${message ? `: ${oneLine(message)}` : ""}`;
  }
  return undefined;
}

function describeExit({ exitCode, reason, message = "" }: v.InferOutput<typeof Termination>): string {
  if (reason === "OOMKilled") return "ran out of memory (OOMKilled). Raise resources.limits.memory";
  // The message is the end of the log. The agent's last words start with its name, and Node's name an Error.
  const lines = message.trim().split("\n");
  const last = oneLine(lines.findLast((line) => /^(undrift|\w*Error)\b/.test(line)) ?? lines.at(-1));
  return `exited with code ${exitCode}${last ? `: ${last}` : ""}`;
}

/** A message from Kubernetes as part of a sentence. Undefined if it is empty. */
export function oneLine(message = ""): string | undefined {
  return truncate(message.replace(/\s+/g, " ").trim().replace(/\.$/, ""), MAX_MESSAGE_LENGTH) || undefined;
}
