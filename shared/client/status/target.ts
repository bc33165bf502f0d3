import { FEATURES } from "../../features/index";
import { describeRef, type ObjectRef, refKey } from "../../kube/objects";
import type { Finding } from "../../protocol/findings";
import type { AgentStatus } from "../../protocol/status";

/** What a resync, a pause or a resume applies to. */
export type ActionTarget =
  { type: "object"; object: ObjectRef } | { type: "namespace"; namespace: string } | { type: "agent" };

/** A Namespace stands for everything in it. */
export function targetOf(object: ObjectRef): ActionTarget {
  return object.apiVersion === "v1" && object.kind === "Namespace"
    ? { type: "namespace", namespace: object.name }
    : { type: "object", object };
}

export function describeTarget(target: ActionTarget, wholeAgent = "the whole agent"): string {
  if (target.type === "object") return describeRef(target.object);
  return target.type === "namespace" ? `namespace ${target.namespace}` : wholeAgent;
}

/** The findings that the agent may act on once the target is resumed. */
export function findingsWaitingOn(status: AgentStatus, target: ActionTarget): Finding[] {
  return [...status.findings.values()].filter(
    (finding) =>
      FEATURES.some(({ name }) => name === finding.feature) &&
      finding.state !== "in-sync" &&
      finding.state !== "inactive" &&
      [finding.object, finding.parent].some((object) => object && covers(target, object)),
  );
}

function covers(target: ActionTarget, object: ObjectRef): boolean {
  if (target.type === "object") return refKey(target.object) === refKey(object);
  return target.type === "agent" || target.namespace === object.namespace;
}
