import { EvaluationError } from "../../util/interpreter/errors";
import {
  type ComparisonOperator,
  compare,
  comparisonHolds,
  isNumeric,
  isObject,
  member,
  typeName,
} from "../../util/interpreter/json";
import {
  asBytes,
  asInteger,
  asList,
  asString,
  type FunctionTable,
  fixed,
  isTrue,
  shallow,
  type TemplateFunction,
  variadic,
} from "./arguments";
import { formatValue, joinBounded, sprint, sprintf, type TemplateValue, unicodeEscape } from "./format";

/** The functions that Go's text/template has built in. */
export const BUILTIN_FUNCTIONS: FunctionTable = {
  ...shallow({
    // The renderer returns early at an operand that decides the result. If none does, the last one is the result.
    and: variadic(1, (...args) => args.at(-1)),
    or: variadic(1, (...args) => args.at(-1)),
    not: fixed((value) => !isTrue(value)),
    eq: variadic(2, (first, ...others) => others.some((other) => isEqual(first, other))),
    ne: fixed((a, b) => !isEqual(a, b)),
    lt: ordering("<"),
    le: ordering("<="),
    gt: ordering(">"),
    ge: ordering(">="),
    len: fixed(length),
    index: variadic(1, (container, ...keys) => keys.reduce(index, container)),
    slice: variadic(1, slice),
  }),
  print: variadic(0, (...args) => sprint(args)),
  println: variadic(0, (...args) => `${joinBounded(args, formatValue, " ")}\n`),
  printf: variadic(1, (format, ...args) => sprintf(asString(format), args)),
  html: variadic(0, (...args) =>
    sprint(args).replace(/[<>&"']/g, (character) => HTML_ENTITIES[character] ?? ""),
  ),
  js: variadic(0, (...args) => sprint(args).replace(/[\\'"<>&=\p{Cc}\u2028\u2029]/gu, escapeJs)),
  urlquery: variadic(0, (...args) => escapeQuery(sprint(args))),
};

function order(a: TemplateValue, b: TemplateValue): number {
  if (isNumeric(a) && isNumeric(b)) return compare(a, b);
  if (typeof a === "string" && typeof b === "string") return compare(a, b);
  throw new EvaluationError(`${typeName(a)} cannot be compared with ${typeName(b)}`);
}

function isEqual(a: TemplateValue, b: TemplateValue): boolean {
  if ((a ?? null) === null || (b ?? null) === null) return (a ?? null) === (b ?? null);
  return typeof a === "boolean" && typeof b === "boolean" ? a === b : order(a, b) === 0;
}

function ordering(comparison: ComparisonOperator): TemplateFunction {
  return fixed((a, b) => comparisonHolds(comparison, order(a, b)));
}

function index(container: TemplateValue, key: TemplateValue): TemplateValue {
  if (isObject(container)) return member(container, asString(key));
  const item = asList(container)[asInteger(key)];
  if (item === undefined) throw new EvaluationError("the index is out of range");
  return item;
}

function slice(value: TemplateValue, from: TemplateValue = 0, to?: TemplateValue): TemplateValue {
  const items = typeof value === "string" ? asBytes(value) : asList(value);
  const [start, end] = [asInteger(from), asInteger(to ?? items.length)];
  if (start < 0 || start > end || end > items.length) throw new EvaluationError("the index is out of range");
  return Array.isArray(items) ? items.slice(start, end) : items.toString("utf8", start, end);
}

function length(value: TemplateValue): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  return isObject(value) ? Object.keys(value).length : asList(value).length;
}

const HTML_ENTITIES: Readonly<Record<string, string>> = {
  "<": "&lt;",
  ">": "&gt;",
  "&": "&amp;",
  '"': "&#34;",
  "'": "&#39;",
};

function escapeJs(character: string): string {
  return "\\'\"".includes(character)
    ? `\\${character}`
    : `\\u${unicodeEscape(character).slice(2).toUpperCase()}`;
}

function escapeQuery(value: string): string {
  // This form encoding differs from Go's in two characters.
  return String(new URLSearchParams({ "": value }))
    .slice(1)
    .replaceAll("*", "%2A")
    .replaceAll("%7E", "~");
}
