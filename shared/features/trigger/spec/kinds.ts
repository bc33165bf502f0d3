import { groupOf } from "../../../kube/objects";

export const SENSOR = { apiVersion: "argoproj.io/v1alpha1", kind: "Sensor" } as const;
export const EVENT_SOURCE = { apiVersion: "argoproj.io/v1alpha1", kind: "EventSource" } as const;

/** Knative has a kind of the same name as one of these, so the group counts. */
export function isOfType(
  { apiVersion, kind }: Record<string, unknown>,
  type: typeof SENSOR | typeof EVENT_SOURCE,
): boolean {
  return (
    kind === type.kind && typeof apiVersion === "string" && groupOf(apiVersion) === groupOf(type.apiVersion)
  );
}
