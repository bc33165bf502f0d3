import { expandPath, extendPath, holds, itemName, startsWith, stepsOf } from "../../../kube/field-path";
import { isRecord } from "../../../util/values";
import { digest, flatten } from "../leaves";
import type { Profile } from "../profile";
import { scopesOf } from "./desired";

// A profile is a closed list, and operators add fields. This finds the parts of a spec that it says nothing of.

/** From a path in the owner to the digest of what it holds. */
export type UnmappedFields = Record<string, string>;

/** Throws `TooLargeError`. */
export function unmappedFieldsOf(profile: Profile, owner: Record<string, unknown>): UnmappedFields {
  const known = knownPaths(profile, owner).map(stepsOf);
  const found: [string, string][] = [];
  const visit = (value: unknown, path: string, steps: readonly string[]): void => {
    const below = known.filter((one) => startsWith(one, steps));
    if (below.some((one) => one.length === steps.length)) return;
    const children = below.length > 0 ? childrenOf(value, path, steps.at(-1)) : undefined;
    for (const [step, child, childPath] of children ?? []) visit(child, childPath, [...steps, step]);
    if (children) return;
    const leaves = [...flatten(value, { steps: [""], source: path, opaque: true })];
    if (leaves.length > 0)
      found.push([path, digest(leaves.map(([key, leaf]) => key + leaf.value).join("\n"))]);
  };
  visit(owner.spec, "spec", ["spec"]);
  return Object.fromEntries(found.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Whether a change at this path may reach the pods of a group, or with no group, the pods that are in none. */
export function mayReach(
  { groups, needs, fields }: Profile,
  path: string,
  group: string | undefined,
): boolean {
  const isUnder = (prefix: string | undefined): boolean =>
    prefix !== undefined && startsWith(stepsOf(path), stepsOf(prefix));
  if (isUnder(groups?.from)) return isUnder(`${groups?.from}[${group}]`);
  // A shared field is judged in the groups, and stays unjudged for the other pods.
  return (
    group === undefined ||
    ![...needs, ...fields.filter(({ shared }) => shared)].some(({ from }) => isUnder(from))
  );
}

function knownPaths(profile: Profile, owner: unknown): string[] {
  const { groups, size, paused, settled, ignore, fields } = profile;
  const sizing = [...(size ? [size] : ["spec.replicas", "spec.size"]), groups?.least, groups?.most];
  const inScope = [...sizing, groups?.name, groups?.suspended].flatMap((path) => path ?? []);
  return [
    ...ignore,
    ...settled.map(([wanted]) => wanted),
    ...(paused ? [paused] : []),
    ...scopesOf(profile, owner).flatMap(({ root, source }) => {
      const paths = fields
        .filter(({ shared }) => !(shared && groups))
        .filter(({ rule, when }) => rule !== "ignore" || when.every((condition) => holds(condition, root)))
        .flatMap(({ from }) => expandPath(root, from));
      return [...inScope, ...paths].map((path) => source + path);
    }),
  ];
}

function childrenOf(
  value: unknown,
  path: string,
  list: string | undefined,
): [step: string, value: unknown, path: string][] | undefined {
  if (isRecord(value))
    return Object.entries(value).map(([key, child]) => [key, child, extendPath(path, key)]);
  if (!Array.isArray(value)) return undefined;
  return value.map((item, index) => {
    const step = itemName(list, item) ?? String(index);
    return [step, item, `${path}[${step}]`];
  });
}
