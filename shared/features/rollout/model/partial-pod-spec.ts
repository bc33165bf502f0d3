import { expandPath, holds, stepsOf, valueAtPath } from "../../../kube/field-path";
import { isRecord } from "../../../util/values";
import type { Profile } from "../profile";
import { scopesOf, targetOf } from "./desired";

const LISTS = ["containers", "initContainers", "volumes"];

/**
 * As much of a pod's spec as it takes to find the Secrets and ConfigMaps that an owner gives its pods.
 * A real pod would not do: it also mounts the operator's own config, which changes whenever a pod is replaced.
 */
export function partialPodSpec(profile: Profile, owner: unknown): Record<string, unknown[]> {
  const parts = scopesOf(profile, owner).flatMap(({ root }) => [
    mountsOf([
      ...profile.secrets
        .flatMap((path) => namesAt(root, path))
        .map((secretName) => ({ secret: { secretName } })),
      ...profile.configMaps.flatMap((path) => namesAt(root, path)).map((name) => ({ configMap: { name } })),
    ]),
    ...profile.fields.flatMap((field) => {
      const holder = field.shared ? owner : root;
      return field.rule === "subset" && field.when.every((condition) => holds(condition, holder))
        ? specPartsOf(valueAtPath(holder, field.from), stepsOf(targetOf(field, owner)))
        : [];
    }),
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

/** `[*]` stands for each item of a list, and the path may end at a list of names. */
function namesAt(root: unknown, path: string): unknown[] {
  const [, list, rest = ""] = /^(.*?)\[\*\]\.?(.*)$/.exec(path) ?? [];
  if (list === undefined) return expandPath(root, path).flatMap((one) => valueAtPath(root, one) ?? []);
  return [valueAtPath(root, list) ?? []].flat().flatMap((item) => namesAt(item, rest));
}

function mountsOf(sources: readonly object[]): Record<string, unknown> {
  const volumes = sources.map((source, index) => ({ name: `source ${index}`, ...source }));
  return { volumes, containers: [{ name: "main", volumeMounts: volumes.map(({ name }) => ({ name })) }] };
}
