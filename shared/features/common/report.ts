import type { ObjectRef } from "../../kube/objects";
import type { Finding, FindingAction, FindingFields } from "../../protocol/findings";
import type { Reason } from "../../protocol/reasons";

/** A state with its reason and its text, as in a Kubernetes condition. It does not name the object. */
export interface Condition extends Pick<Finding, "state" | "summary" | "message"> {
  reason: Reason;
}

/** A finding as a planner returns it. The engine adds the id, the feature and the time. */
export interface Report
  extends Condition,
    FindingFields,
    Pick<Finding, "object" | "parent" | "origin" | "details" | "fix"> {
  related?: readonly ObjectRef[];
  actions?: FindingAction[];
  /** Watchers that it depends on, besides those of its controller. */
  watchers?: readonly string[];
}
