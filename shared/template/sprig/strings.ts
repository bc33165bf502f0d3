import type { WorkBudget } from "../../util/interpreter/budget";
import type { JsonObject } from "../../util/interpreter/json";
import {
  asBytes,
  asInteger,
  asSize,
  asString,
  CHARACTERS_PER_STEP,
  type FunctionTable,
  fixed,
  metered,
  onStrings,
  variadic,
} from "../runtime/arguments";
import { formatValue, joinBounded, quote, type TemplateValue } from "../runtime/format";

export const STRING_FUNCTIONS: FunctionTable = {
  cat: variadic(0, (...values) => textsOf(values).join(" ")),
  contains: onStrings((part, text) => text.includes(part)),
  hasPrefix: onStrings((prefix, text) => text.startsWith(prefix)),
  hasSuffix: onStrings((suffix, text) => text.endsWith(suffix)),
  hello: fixed(() => "Hello!"),
  indent: metered(indent),
  join: metered((budget, separator, items) => {
    const texts = textsOf(items);
    budget.spend((texts.length * asString(separator).length) / CHARACTERS_PER_STEP);
    return texts.join(asString(separator));
  }),
  nindent: metered((budget, width, text) => `\n${indent(budget, width, text)}`),
  nospace: onStrings((text) => text.replace(/\s/g, "")),
  plural: fixed((one, many, count) => asString(asInteger(count) === 1 ? one : many)),
  quote: variadic(0, (...values) => textsOf(values).map(quote).join(" ")),
  repeat: metered((budget, count, text) => {
    budget.spend((asSize(count) * asString(text).length) / CHARACTERS_PER_STEP);
    return asString(text).repeat(asSize(count));
  }),
  replace: onStrings((old, replacement, text) => {
    const parts = split(old, text);
    return joinBounded(old === "" ? ["", ...parts, ""] : parts, (part) => part, replacement);
  }),
  split: metered((budget, separator, text) => numbered(budget, split(asString(separator), asString(text)))),
  splitList: onStrings(split),
  splitn: metered((budget, separator, count, text) => {
    const parts = split(asString(separator), asString(text));
    const max = asInteger(count);
    if (max > 0 && parts.length > max) parts.push(parts.splice(max - 1).join(asString(separator)));
    return numbered(budget, max === 0 ? [] : parts);
  }),
  squote: variadic(0, (...values) => joinBounded(textsOf(values), (text) => `'${text}'`, " ")),
  substr: fixed((start, end, text) =>
    asBytes(text).toString(
      "utf8",
      Math.max(0, asInteger(start)),
      asInteger(end) < 0 ? undefined : asInteger(end),
    ),
  ),
  toString: fixed(formatValue),
  toStrings: fixed(textsOf),
  trim: onStrings((text) => text.trim()),
  trimAll: onStrings((cutset, text) => {
    const [cut, characters] = [new Set(cutset), [...text]];
    const isKept = (character: string): boolean => !cut.has(character);
    return characters.slice(characters.findIndex(isKept), characters.findLastIndex(isKept) + 1).join("");
  }),
  trimPrefix: onStrings((prefix, text) => text.slice(text.startsWith(prefix) ? prefix.length : 0)),
  trimSuffix: onStrings((suffix, text) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  trunc: fixed((length, text) =>
    String(
      asInteger(length) < 0
        ? asBytes(text).subarray(asInteger(length))
        : asBytes(text).subarray(0, asInteger(length)),
    ),
  ),
};

/** Sprig takes any other value for a list of one, and leaves nil out. */
export function textsOf(items: TemplateValue | TemplateValue[]): string[] {
  const values = Array.isArray(items) ? items : [items];
  return values.filter((value) => value !== undefined && value !== null).map((value) => formatValue(value));
}

function split(separator: string, text: string): string[] {
  return separator === "" ? [...text] : text.split(separator);
}

function numbered(budget: WorkBudget, parts: readonly string[]): JsonObject {
  budget.spend(parts.length);
  return Object.fromEntries(parts.map((part, index) => [`_${index}`, part]));
}

function indent(budget: WorkBudget, width: TemplateValue, text: TemplateValue): string {
  const lines = asString(text).split("\n");
  budget.spend((lines.length * (asSize(width) + 1)) / CHARACTERS_PER_STEP);
  const padding = " ".repeat(asSize(width));
  return padding + lines.join(`\n${padding}`);
}
