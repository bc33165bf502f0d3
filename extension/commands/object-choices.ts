import type { ObjectRef } from "../../shared/kube/objects";
import { isAppsKind } from "../../shared/kube/workloads";
import type { Finding, FindingAction } from "../../shared/protocol/findings";

/** Which objects a command takes from the cursor and offers in its picker. */
export interface ObjectChoice {
  /** Completes "Choose". */
  noun: string;
  fits(object: ObjectRef, findings: readonly Finding[]): boolean;
}

function offering(action: FindingAction): ObjectChoice["fits"] {
  return (_, findings) => findings.some(({ actions }) => actions?.includes(action));
}

export const ANY_OBJECT: ObjectChoice = { noun: "an object", fits: () => true };

export const RESTARTABLE: ObjectChoice = {
  noun: "a workload to restart",
  fits: (object, findings) => isAppsKind(object.kind) || offering("restart")(object, findings),
};

export const RETRYABLE: ObjectChoice = { noun: "a rollout to retry", fits: offering("retry") };

export const ACCEPTABLE: ObjectChoice = {
  noun: "a workload whose pods are older than their config",
  fits: offering("accept"),
};

export const PROMOTABLE: ObjectChoice = { noun: "a source whose change is held", fits: offering("promote") };

/** The agent offers a resume on each pause, and on each finding that a pause holds. */
export const PAUSED: ObjectChoice = { noun: "what to resume", fits: offering("resume") };
