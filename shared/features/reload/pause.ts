import * as v from "valibot";
import type { KubeObject } from "../../kube/objects";

const Paused = v.object({ spec: v.object({ paused: v.literal(true) }) });
const OwnsPaused = v.object({ fieldsV1: v.object({ "f:spec": v.object({ "f:paused": v.object({}) }) }) });

export function hasPausedRollout(deployment: KubeObject): boolean {
  return v.is(Paused, deployment);
}

/** One patch sets both `spec.paused` and the annotation, so a field manager that owns only `spec.paused` paused it later. */
export function isPausedByAnother(deployment: KubeObject, pausedAtKey: string): boolean {
  if (!hasPausedRollout(deployment)) return false;
  const annotations = v.object({ [`f:${pausedAtKey}`]: v.object({}) });
  const OwnsPausedAt = v.object({
    fieldsV1: v.object({ "f:metadata": v.object({ "f:annotations": annotations }) }),
  });
  const pausers = (deployment.metadata.managedFields ?? []).filter((entry) => v.is(OwnsPaused, entry));
  return pausers.length > 0 && !pausers.some((entry) => v.is(OwnsPausedAt, entry));
}
