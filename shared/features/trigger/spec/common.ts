import { groupOf } from "../../../kube/objects";
import type { SpecField } from "../fields/spec-field";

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

/** One key of a Secret or a ConfigMap in the object's own namespace. */
export interface KeyRef {
  kind: "Secret" | "ConfigMap";
  name: string;
  key: string;
}

export function readKeyRef(field: SpecField, kind: KeyRef["kind"]): KeyRef | undefined {
  if (!field.given) return undefined;
  const { name, key, optional } = field.members("name", "key", "optional");
  if (optional.flag()) optional.warn("IgnoredField", "has no effect: the key must exist");
  return { kind, name: readName(name.required()) ?? "", key: key.requiredText() };
}

export function readName(field: SpecField): string | undefined {
  return field.matching(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "the name of a Kubernetes object");
}

/** There is no pod, so the rest of its template has nothing to apply to. */
export function readAccount(template: SpecField): string {
  const { serviceAccountName } = template.members(
    "serviceAccountName",
    "metadata",
    "container",
    "volumes",
    "securityContext",
    "nodeSelector",
    "tolerations",
    "imagePullSecrets",
    "priorityClassName",
    "priority",
    "affinity",
  );
  return readName(serviceAccountName) ?? "default";
}

/** Fails each name that an earlier field has too. */
export function requireUnique(names: readonly SpecField[]): void {
  const seen = new Set<unknown>();
  for (const name of names) {
    if (name.given && seen.has(name.value)) name.fail("DuplicateName", `repeats the name ${name.text()}`);
    seen.add(name.value);
  }
}
