import { isRecord } from "../util/values";

/** `spec.containers[cache].resources` is `["spec", "containers", "cache", "resources"]`. */
export type PathSteps = readonly string[];

export const PATH_SYNTAX = /^(?:[^.[\]\s]+|\[[^\]]+\])(?:\.[^.[\]\s]+|\[[^\]]+\])*$/;
export const CONDITION_SYNTAX = /^(!?)([^\s=!>]+)(?:(=|!=|>)(\S+))?$/;

/** Brackets hold a list item's name or position, or a key with dots in it. */
export function stepsOf(path: string): PathSteps {
  return Array.from(path.matchAll(/\[([^\]]*)\]|[^.[\]]+/g), ([step, bracketed]) => bracketed ?? step);
}

export function extendPath(path: string, key: string): string {
  return /^[\w-]+$/.test(key) ? `${path}${path && "."}${key}` : `${path}[${key}]`;
}

export function startsWith(steps: PathSteps, prefix: PathSteps): boolean {
  return prefix.every((step, index) => steps[index] === step);
}

/** The name that identifies an item in its list, if it has one. */
export function itemName(list: string | undefined, item: unknown): string | undefined {
  if (!isRecord(item)) return undefined;
  const name = list === "volumeMounts" ? item.mountPath : (item.name ?? item.containerPort ?? item.groupName);
  return typeof name === "number" || (typeof name === "string" && name !== "") ? String(name) : undefined;
}

export function valueAtPath(root: unknown, path: string): unknown {
  const steps = stepsOf(path);
  return steps.reduce<unknown>((value, step, index) => {
    if (Array.isArray(value)) return value[positionOf(value, steps[index - 1], step)];
    return isRecord(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  }, root);
}

/** A copy without what the path names. An item that is left out keeps its place, as `null`. */
export function without(value: unknown, [step, ...rest]: PathSteps, list?: string): unknown {
  if (step === undefined) return null;
  if (Array.isArray(value)) {
    const position = positionOf(value, list, step);
    return value.map((item, index) => (index === position ? without(item, rest, step) : item));
  }
  if (!isRecord(value) || !Object.hasOwn(value, step)) return value;
  return { ...value, [step]: without(value[step], rest, step) };
}

/** The paths that exist under `root` for a path whose last step may hold one `*`. */
export function expandPath(root: unknown, path: string): string[] {
  const [, parent = "", head, tail = ""] = /^(?:(.*)\.)?([\w-]*)\*([\w-]*)$/.exec(path) ?? [];
  if (head === undefined) return [path];
  const record = valueAtPath(root, parent);
  return Object.keys(isRecord(record) ? record : {})
    .filter((key) => key.startsWith(head) && key.endsWith(tail))
    .map((key) => extendPath(parent, key));
}

/** Whether Go's `omitempty` would leave the value out. */
export function isZero(value: unknown): boolean {
  return !value || (Array.isArray(value) && value.length === 0);
}

/** Whether `path`, `!path`, `path=text`, `path!=text` or `path>number` is true of an object. */
export function holds(condition: string, root: unknown): boolean {
  const [, negated, path = "", operator, operand] = CONDITION_SYNTAX.exec(condition) ?? [];
  return compare(valueAtPath(root, path), operator, operand) !== Boolean(negated);
}

function compare(value: unknown, operator: string | undefined, operand: string | undefined): boolean {
  if (operator === undefined) return !isZero(value);
  const text = typeof value === "object" ? "" : String(value ?? "");
  return operator === ">" ? Number(text) > Number(operand) : (text === operand) === (operator === "=");
}

function positionOf(items: readonly unknown[], list: string | undefined, step: string): number {
  const named = items.findIndex((item) => itemName(list, item) === step);
  return named < 0 && /^\d+$/.test(step) ? Number(step) : named;
}
