import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  isObject,
  type Json,
  type JsonObject,
  member,
  parseJson,
  setMember,
} from "../../util/interpreter/json";
import {
  asInteger,
  asList,
  asObject,
  asString,
  fixed,
  isTrue,
  type TemplateFunction,
  variadic,
} from "../arguments";
import { formatValue, type TemplateValue } from "../format";
import { parseYaml, toYaml } from "./yaml";

/** A template called `fail`. The message is the chart's own. */
export class ChartFailError extends Error {}

/**
 * The functions of Helm and sprig that the chart uses and Sensors do not have. They set no limit on their work, and
 * `set` and `merge` change their argument, so they are not safe for a template that a tenant wrote.
 */
export const HELM_FUNCTIONS: Readonly<Record<string, TemplateFunction>> = {
  // Strings.
  join: fixed((separator, items) => textsOf(asList(items)).join(asString(separator))),
  nindent: fixed((width, text) =>
    `\n${asString(text)}`.replaceAll("\n", `\n${" ".repeat(asInteger(width))}`),
  ),
  quote: variadic(0, (...values) =>
    textsOf(values)
      .map((text) => JSON.stringify(text))
      .join(" "),
  ),
  sha256sum: fixed((text) => createHash("sha256").update(asString(text)).digest("hex")),
  toString: fixed(formatValue),
  trimSuffix: fixed((suffix, text) => trimSuffix(asString(suffix), asString(text))),

  // Lists.
  append: fixed((items, item) => [...asList(items), item ?? null]),
  concat: variadic(0, (...lists) => lists.flatMap(asList)),
  has: fixed((item, items) => asList(items ?? []).some((one) => isDeepStrictEqual(one, item))),
  last: fixed((items) => asList(items).at(-1)),
  list: variadic(0, (...items) => items.map((item) => item ?? null)),
  rest: fixed((items) => asList(items).slice(1)),
  uniq: fixed((items) => uniq(asList(items))),

  // Maps.
  dict: variadic(0, dict),
  get: fixed((map, key) => (hasKey(map, key) ? member(map, asString(key)) : "")),
  hasKey: fixed(hasKey),
  merge: variadic(1, (target, ...sources) => sources.map(asObject).reduce(merge, asObject(target))),
  pick: variadic(1, (map, ...keys) =>
    Object.fromEntries(Object.entries(asObject(map)).filter(([key]) => keys.includes(key))),
  ),
  set: fixed(set),

  // Conditions.
  empty: fixed((value) => !isTrue(value)),
  fail: fixed((message) => {
    throw new ChartFailError(asString(message));
  }),
  ternary: fixed((ifTrue, ifFalse, condition) => (isTrue(condition) ? ifTrue : ifFalse)),

  // Encodings.
  fromJsonArray: fixed((text) => asList(parseJson(asString(text)))),
  fromYaml: fixed((text) => asObject(parseYaml(asString(text)) ?? {})),
  toYaml: fixed((value) => toYaml(value ?? null)),

  // The methods of Helm's built-in objects.
  "APIVersions.Has": fixed((versions, version) => asList(versions).includes(asString(version))),
  "Files.Get": fixed((files, path) => member(files, asString(path)) ?? ""),
};

/** Sprig leaves nil out when it turns values into strings. */
function textsOf(values: readonly TemplateValue[]): string[] {
  return values.filter((value) => value !== undefined && value !== null).map(formatValue);
}

function trimSuffix(suffix: string, text: string): string {
  return text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text;
}

function uniq(items: readonly Json[]): Json[] {
  return items.filter((item, index) => items.findIndex((one) => isDeepStrictEqual(one, item)) === index);
}

function dict(...keysAndValues: TemplateValue[]): JsonObject {
  const map = {};
  for (let index = 0; index < keysAndValues.length; index += 2)
    set(map, keysAndValues[index], index + 1 < keysAndValues.length ? keysAndValues[index + 1] : "");
  return map;
}

function hasKey(map: TemplateValue, key: TemplateValue): boolean {
  return Object.hasOwn(asObject(map), asString(key));
}

function set(map: TemplateValue, key: TemplateValue, value: TemplateValue): TemplateValue {
  setMember(asObject(map), asString(key), value ?? null);
  return map;
}

/** Fills in, at any depth, the keys that are missing or empty in `target`. Zero and false count as empty. */
function merge(target: JsonObject, source: JsonObject): JsonObject {
  for (const [key, value] of Object.entries(source)) {
    const existing = member(target, key);
    if (isObject(existing) && isObject(value)) merge(existing, value);
    else if (!isTrue(existing) && value !== null) setMember(target, key, value);
  }
  return target;
}
