import { readName } from "../fields/references";
import type { SpecField } from "../fields/spec-field";

/** Reads the ServiceAccount's name from `spec.template`. Undrift starts no pod, so it ignores the other fields. */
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
  return readName(serviceAccountName.whenAbsent("the ServiceAccount default is used")) ?? "default";
}
