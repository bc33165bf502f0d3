import { expandPath, holds, stepsOf, valueAtPath } from "../../../kube/field-path";
import { isRecord } from "../../../util/values";
import type { Profile } from "../profile";
import { scopesOf } from "./desired";

const LISTS = ["containers", "initContainers", "volumes"];

/**
 * As much of a pod's spec as it takes to find the Secrets and ConfigMaps that an owner gives its pods.
 * A real pod would not do: it also mounts the operator's own config, which changes whenever a pod is replaced.
 */
export function partialPodSpec(profile: Profile, owner: unknown): Record<string, unknown[]> {
  const parts = scopesOf(profile, owner).flatMap(({ root }) => [
    mountsOf(
      profile.secrets.flatMap((path) => expandPath(root, path)).map((path) => valueAtPath(root, path)),
    ),
    ...profile.fields.flatMap((field) =>
      field.rule === "subset" && field.when.every((condition) => holds(condition, root))
        ? specPartsOf(valueAtPath(root, field.from), stepsOf(field.to))
        : [],
    ),
  ]);
  const listed = (list: string): unknown[] => parts.flatMap((part) => part[list]).filter(isRecord);
  return Object.fromEntries(LISTS.map((list) => [list, listed(list)]));
}

function specPartsOf(value: unknown, [top, list, name, field]: readonly string[]): Record<string, unknown>[] {
  if (top !== "spec") return [];
  if (list === undefined) return isRecord(value) ? [value] : [];
  if (name === undefined) return [{ [list]: value }];
  return [{ [list]: [field === undefined ? value : { name, [field]: value }] }];
}

function mountsOf(secrets: readonly unknown[]): Record<string, unknown> {
  const volumes = secrets.map((secretName, index) => ({ name: `secret ${index}`, secret: { secretName } }));
  return { volumes, containers: [{ name: "main", volumeMounts: volumes.map(({ name }) => ({ name })) }] };
}
