import { createHash } from "node:crypto";
import { extendPath, isZero, itemName, type PathSteps } from "../../kube/field-path";
import { parseQuantity } from "../../kube/quantity";
import { isRecord } from "../../util/values";

/** One value of a normalised object. */
export interface Leaf {
  /** Equal for values that mean the same, such as `1Gi` and `1024Mi`. */
  value: string;
  /** As it was written. */
  text: string;
  /** Its path for people. */
  source: string;
  zero: boolean;
  /** For an item of a list without names: what it holds. The server may add defaults to that. */
  parts?: readonly string[];
}

/** By key: the steps that lead to the leaf, joined by `SEPARATOR`. */
export type Leaves = Map<string, Leaf>;

export const SEPARATOR = "|";
export const MAX_LEAVES = 5000;
export const MAX_DEPTH = 40;
/** Every leaf repeats its path. */
const MAX_PATH_LENGTH = 1000;
const MAX_PART_LENGTH = 1000;

export class TooLargeError extends Error {}

export interface LeafPosition {
  /** The path of the value in a pod. */
  steps: PathSteps;
  source: string;
  /** Nothing is known of the value's lists, so their order counts unless each item has its own name. */
  opaque?: boolean;
}

/** Short, because many are stored. It is never shown, since a value may be secret. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("base64url").slice(0, 16);
}

/** Absent, null, `{}` and `[]` give no leaf, and the order of keys and of named items makes no difference. */
export function flatten(value: unknown, place: LeafPosition, leaves: Leaves = new Map()): Leaves {
  const { steps, source } = place;
  if (steps.length > MAX_DEPTH) throw new TooLargeError(`is nested more than ${MAX_DEPTH} deep`);
  if (leaves.size > MAX_LEAVES) throw new TooLargeError(`has more than ${MAX_LEAVES} values`);
  if (source.length > MAX_PATH_LENGTH)
    throw new TooLargeError(`has a path of over ${MAX_PATH_LENGTH} characters`);

  if (Array.isArray(value)) {
    if (value.length > 0) flattenList(value, place, leaves);
  } else if (isRecord(value)) {
    for (const key of Object.keys(value).sort()) {
      flatten(value[key], { ...place, steps: [...steps, key], source: extendPath(source, key) }, leaves);
    }
  } else if (value !== null && value !== undefined) {
    const text = String(value);
    const quantity = holdsQuantity(steps) ? parseQuantity(value) : undefined;
    const zero = isZero(value) || quantity === 0n;
    leaves.set(steps.join(SEPARATOR), { value: String(quantity ?? text), text, source, zero });
  }
  return leaves;
}

function flattenList(items: readonly unknown[], place: LeafPosition, leaves: Leaves): void {
  const { steps, source, opaque } = place;
  const list = steps.at(-1);
  // Of two variables with one name, a container sees the last.
  const named = new Map(items.map((item) => [itemName(list, item), item]));
  named.delete(undefined);

  const isOrdered = opaque && named.size < items.length && list !== "tolerations";
  if (list === "command" || list === "args" || isOrdered) {
    const value = JSON.stringify(items.map((item) => partsOf(item, place, true)));
    leaves.set(steps.join(SEPARATOR), { value, text: "", source, zero: false });
    return;
  }
  for (const [name = "", item] of named) {
    flatten(item, { ...place, steps: [...steps, name], source: `${source}[${name}]` }, leaves);
  }
  for (const item of items.filter((one) => itemName(list, one) === undefined)) {
    const parts = partsOf(item, place, opaque);
    if (parts.length === 0) continue;
    const value = JSON.stringify(parts);
    const key = [...steps, `#${digest(value)}`].join(SEPARATOR);
    leaves.set(key, { value, text: parts.join(" "), source, zero: false, parts });
  }
}

/** A long value gives way to its digest, since each list around it would double its escapes. */
function partsOf(item: unknown, place: LeafPosition, keepZeros = false): string[] {
  const steps = [...place.steps, ""];
  const start = steps.join(SEPARATOR).length + 1;
  return [...flatten(item, { ...place, steps })]
    .filter(([, leaf]) => keepZeros || !leaf.zero || !isRecord(item))
    .map(
      ([key, { value }]) => `${key.slice(start)}=${value.length > MAX_PART_LENGTH ? digest(value) : value}`,
    )
    .sort();
}

function holdsQuantity(steps: PathSteps): boolean {
  const [holder = "", side, name] = [steps.at(-3), steps.at(-2), steps.at(-1)];
  if (name === "sizeLimit" || name === "divisor" || side === "overhead") return true;
  return (side === "limits" || side === "requests") && /resources$/i.test(holder);
}

export function isUnder(key: string, prefix: string): boolean {
  return key === prefix || key.startsWith(prefix + SEPARATOR);
}
