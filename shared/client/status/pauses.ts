import { CONTROL_CONFIG_MAP } from "../../features/common/annotations";
import { describeRef, type ObjectRef } from "../../kube/objects";
import type { FindingIndex, IndexFunction } from "../../protocol/finding-index";
import type { Finding } from "../../protocol/findings";
import { membersOf } from "../../protocol/members";
import type { AgentStatus } from "../../protocol/status";
import { watchesNamespace } from "./notices";
import { worstFirst } from "./problems";

// The agent has a finding for each pause, on the object that carries the annotation.

const PAUSE_SET = "PauseSet";
const BY_PAUSE: IndexFunction = (finding) => (isPause(finding) ? [PAUSE_SET] : []);
/** Widest first. */
const PAUSE_SCOPES = ["agent", "namespace", "object"] as const;
type PauseScope = (typeof PAUSE_SCOPES)[number];

export function isPause({ reason }: Finding): boolean {
  return reason === PAUSE_SET;
}

/** Every pause, widest first. */
export function pausesIn(status: AgentStatus): Finding[] {
  const rank = (pause: Finding): number => PAUSE_SCOPES.indexOf(scopeOfPause(pause, status));
  return [...status.findings.index(BY_PAUSE).get(PAUSE_SET)].sort(
    (a, b) => rank(a) - rank(b) || worstFirst(a, b),
  );
}

export function scopeOfPause({ object }: Finding, { agent }: AgentStatus): PauseScope {
  if (object.kind === "Namespace") return "namespace";
  const isControl = object.kind === "ConfigMap" && object.name === CONTROL_CONFIG_MAP;
  return isControl && membersOf(agent).some(({ namespace }) => namespace === object.namespace)
    ? "agent"
    : "object";
}

/** `agent in undrift-system`, `namespace shop` or `Secret shop/db` */
export function describePause(pause: Finding, status: AgentStatus): string {
  const { object } = pause;
  const scope = scopeOfPause(pause, status);
  if (scope === "agent") return `agent in ${object.namespace}`;
  return scope === "namespace" ? `namespace ${object.name}` : describeRef(object);
}

/** The pauses on the object's Namespace and on the object itself. */
export function pausesOn(object: ObjectRef, index: FindingIndex): Finding[] {
  const namespace = object.namespace ? [{ apiVersion: "v1", kind: "Namespace", name: object.namespace }] : [];
  return [...namespace, object].flatMap((holder) => index.findingsOn(holder)).filter(isPause);
}

/** The pauses that would stop a write to the object, widest first. A pause on a mirror's source is one. */
export function pausesHolding(object: ObjectRef, status: AgentStatus): Finding[] {
  const findings = status.findingsOn(object).filter((finding) => !isPause(finding));
  const controls = membersOf(status.agent)
    .filter(
      ({ agent }) =>
        agent &&
        watchesNamespace(agent, object.namespace) &&
        findings.some(({ feature }) => agent.features.includes(feature)),
    )
    .map(({ namespace }) => ({ apiVersion: "v1", kind: "ConfigMap", namespace, name: CONTROL_CONFIG_MAP }));
  const sources = findings.flatMap(({ parent }) => parent ?? []);
  return [
    ...new Set([
      ...controls.flatMap((control) => status.findingsOn(control)).filter(isPause),
      ...[object, ...sources].flatMap((each) => pausesOn(each, status.findings)),
    ]),
  ];
}
