import type { WorkBudget } from "../../util/interpreter/budget";
import { type JsonObject, member, setMember } from "../../util/interpreter/json";
import {
  asObject,
  asString,
  checkDepth,
  type FunctionTable,
  fixed,
  isMap,
  isTrue,
  MAX_ARGUMENTS,
  shallow,
  type TemplateFunction,
  variadic,
} from "../runtime/arguments";
import { formatValue, type TemplateValue } from "../runtime/format";

export const MAP_FUNCTIONS: FunctionTable = {
  ...shallow({
    dig: variadic(3, dig),
    get: fixed((map, key) => (hasKey(map, key) ? member(map, asString(key)) : "")),
    hasKey: fixed(hasKey),
    // Go gives keys and values in a random order.
    keys: variadic(0, (...maps) => maps.flatMap(keysOf)),
    omit: variadic(1, (map, ...keys) => select(map, (key) => !keys.includes(key))),
    pick: variadic(1, (map, ...keys) => select(map, (key) => keys.includes(key))),
    pluck: variadic(1, (key, ...maps) =>
      maps.filter((map) => hasKey(map, key)).map((map) => member(map, asString(key)) ?? null),
    ),
    set: { ...fixed(set), changesMaps: true },
    unset: { ...fixed(unset), changesMaps: true },
    values: fixed((map) => keysOf(map).map((key) => member(map, key) ?? null)),
  }),
  dict: variadic(0, dict),
  merge: merging(false),
  mergeOverwrite: merging(true),
};

function keysOf(map: TemplateValue): string[] {
  return Object.keys(asObject(map)).sort();
}

function hasKey(map: TemplateValue, key: TemplateValue): boolean {
  return Object.hasOwn(asObject(map), asString(key));
}

function select(map: TemplateValue, isWanted: (key: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(asObject(map)).filter(([key]) => isWanted(key)));
}

function dig(...args: TemplateValue[]): TemplateValue {
  const [fallback, root] = args.slice(-2);
  const found = args.slice(0, -2).reduce((value, key) => member(value, asString(key)), asObject(root));
  return found === undefined ? fallback : found;
}

function dict(...keysAndValues: TemplateValue[]): JsonObject {
  const map = {};
  for (let index = 0; index < keysAndValues.length; index += 2)
    set(
      map,
      formatValue(keysAndValues[index]),
      index + 1 < keysAndValues.length ? keysAndValues[index + 1] : "",
    );
  return map;
}

function set(map: TemplateValue, key: TemplateValue, value: TemplateValue): TemplateValue {
  setMember(asObject(map), asString(key), value ?? null);
  return map;
}

function unset(map: TemplateValue, key: TemplateValue): TemplateValue {
  delete asObject(map)[asString(key)];
  return map;
}

/** Merges at any depth. Without `overwrites`, it fills in the keys that are missing or empty. Zero and false are empty. */
function merging(overwrites: boolean): TemplateFunction {
  // The target may be part of a source, which then grows while it is read.
  const merge = (target: JsonObject, source: JsonObject, budget: WorkBudget, depth: number): JsonObject => {
    checkDepth(depth);
    for (const [key, value] of Object.entries(source)) {
      budget.spend();
      const existing = member(target, key);
      if (isMap(existing) && isMap(value)) merge(existing, value, budget, depth + 1);
      else if (overwrites || (!isTrue(existing) && value !== null)) setMember(target, key, value);
    }
    return target;
  };
  return {
    arity: [1, MAX_ARGUMENTS],
    changesMaps: true,
    call: (maps, budget) => maps.map(asObject).reduce((target, source) => merge(target, source, budget, 0)),
  };
}
