import { ROLLOUT_PAUSED, ROLLOUT_RETRY } from "../common/annotations";
import { EXAMPLE_WINDOW, type FeatureDefinition, readOn } from "../common/definition";
import * as keys from "./annotations";
import { lintRollout } from "./lint";

export const rollout: FeatureDefinition = {
  name: "rollout",
  title: "Rollouts",
  keyPrefixes: [keys.ROLLOUT],
  actsOnWorkloads: true,
  lint: lintRollout,
  lintAnnotations: (annotations) => keys.readRolloutSettings(annotations).problems,
  annotations: readOn("the object that owns the pods", [
    [keys.ROLLOUT, "Lets Undrift evict outdated pods, one at a time.", "true"],
    [ROLLOUT_PAUSED, "Finishes the open step of a rollout and starts no other.", "true"],
    [keys.ROLLOUT_ALLOW_DOWNTIME, "Rolls an owner or a group of one pod.", "true"],
    [keys.ROLLOUT_WINDOW, "Rolls only within this maintenance window.", EXAMPLE_WINDOW],
    [keys.ROLLOUT_LEADER, "A label selector for the pod that goes last.", "role=primary"],
    [keys.ROLLOUT_IGNORE, "Paths in the owner that are never drift, with commas between.", "spec.pod.labels"],
    [ROLLOUT_RETRY, "Any new token lifts a halt.", "1"],
    [keys.ROLLOUT_RESTART, "Any new token outdates every pod.", "1"],
  ]),
};
