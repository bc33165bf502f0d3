import { EventFault } from "../util/interpreter/errors";
import {
  type Comparison,
  compare,
  holds,
  isNumeric,
  isObject,
  type Json,
  member,
  serialize,
  typeName,
} from "../util/interpreter/json";
import { joined, show, sprint, sprintf, type Value, withinResultLimit } from "./format";

interface TemplateFunction {
  arity: readonly [fewest: number, most: number];
  call(...args: Value[]): Value;
}

export function isTrue(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isObject(value) ? Object.keys(value).length > 0 : Boolean(value);
}

function wrongType(wanted: string, value: Value): never {
  throw new EventFault(`expected ${wanted}, not ${typeName(value)}`);
}

const text = (value: Value): string => (typeof value === "string" ? value : wrongType("a string", value));
const list = (value: Value): Json[] => (Array.isArray(value) ? value : wrongType("a list", value));
const whole = (value: Value): number =>
  Number.isInteger(value) ? Number(value) : wrongType("a whole number", value);

/** Go counts a string in bytes. */
const bytes = (value: Value): Buffer => Buffer.from(text(value));

const fixed = (call: TemplateFunction["call"]): TemplateFunction => ({
  arity: [call.length, call.length],
  call,
});
const atLeast = (fewest: number, call: TemplateFunction["call"]): TemplateFunction => ({
  arity: [fewest, 100],
  call,
});

function order(a: Value, b: Value): number {
  if (isNumeric(a) && isNumeric(b)) return compare(a, b);
  if (typeof a === "string" && typeof b === "string") return compare(a, b);
  throw new EventFault(`${typeName(a)} cannot be compared with ${typeName(b)}`);
}

function isEqual(a: Value, b: Value): boolean {
  if ((a ?? null) === null || (b ?? null) === null) return (a ?? null) === (b ?? null);
  return typeof a === "boolean" && typeof b === "boolean" ? a === b : order(a, b) === 0;
}

const ordering = (comparison: Comparison): TemplateFunction =>
  fixed((a, b) => holds(comparison, order(a, b)));

function index(container: Value, key: Value): Value {
  if (isObject(container)) return member(container, text(key));
  const item = list(container)[whole(key)];
  if (item === undefined) throw new EventFault("the index is out of range");
  return item;
}

function slice(value: Value, from: Value = 0, to?: Value): Value {
  const items = typeof value === "string" ? bytes(value) : list(value);
  const [start, end] = [whole(from), whole(to ?? items.length)];
  if (start < 0 || start > end || end > items.length) throw new EventFault("the index is out of range");
  return Array.isArray(items) ? items.slice(start, end) : items.toString("utf8", start, end);
}

function length(value: Value): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  return isObject(value) ? Object.keys(value).length : list(value).length;
}

function split(separator: string, value: string): string[] {
  return separator === "" ? [...value] : value.split(separator);
}

function replace(old: Value, replacement: Value, value: Value): string {
  const parts = split(text(old), text(value));
  return joined(old === "" ? ["", ...parts, ""] : parts, (part) => part, text(replacement));
}

function decodeBase64(value: Value): string {
  const encoded = text(value).replace(/[\r\n]/g, "");
  if (encoded.length % 4 !== 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(encoded))
    throw new EventFault("it is not base64");
  return Buffer.from(encoded, "base64").toString();
}

function dig(...args: Value[]): Value {
  const [fallback, root] = args.slice(-2);
  if (!isObject(root)) wrongType("an object", root);
  const found = args.slice(0, -2).reduce((value, key) => member(value, text(key)), root);
  return found === undefined ? fallback : found;
}

const unicodeEscape = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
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

function toJson(value: Value): string {
  const json = serialize(value ?? null, (object) => Object.keys(object).sort());
  withinResultLimit(json.length);
  return json.replace(/[<>&\u2028\u2029]/g, unicodeEscape);
}

/** Go's built-in functions, then those of sprig that Sensors use. None can reach beyond its arguments. */
export const FUNCTIONS: ReadonlyMap<string, TemplateFunction> = new Map(
  Object.entries({
    // The renderer stops at the operand that decides, so the answer is the last one that it passes.
    and: atLeast(1, (...args) => args.at(-1)),
    or: atLeast(1, (...args) => args.at(-1)),
    not: fixed((value) => !isTrue(value)),
    eq: atLeast(2, (first, ...others) => others.some((other) => isEqual(first, other))),
    ne: fixed((a, b) => !isEqual(a, b)),
    lt: ordering("<"),
    le: ordering("<="),
    gt: ordering(">"),
    ge: ordering(">="),
    len: fixed(length),
    index: atLeast(1, (container, ...keys) => keys.reduce(index, container)),
    slice: atLeast(1, slice),
    print: atLeast(0, (...args) => sprint(args)),
    println: atLeast(0, (...args) => `${joined(args, show, " ")}\n`),
    printf: atLeast(1, (format, ...args) => sprintf(text(format), args)),
    html: atLeast(0, (...args) =>
      sprint(args).replace(/[<>&"']/g, (character) => HTML_ENTITIES[character] ?? ""),
    ),
    js: atLeast(0, (...args) => sprint(args).replace(/[\\'"<>&=\p{Cc}\u2028\u2029]/gu, escapeJs)),
    urlquery: atLeast(0, (...args) => escapeQuery(sprint(args))),

    b64dec: fixed(decodeBase64),
    contains: fixed((part, value) => text(value).includes(text(part))),
    default: atLeast(1, (fallback, given) => (isTrue(given) ? given : fallback)),
    dig: atLeast(3, dig),
    first: fixed((items) => list(items)[0]),
    lower: fixed((value) => text(value).toLowerCase()),
    nospace: fixed((value) => text(value).replace(/\s/g, "")),
    replace: fixed(replace),
    splitList: fixed((separator, value) => split(text(separator), text(value))),
    substr: fixed((start, end, value) =>
      bytes(value).toString("utf8", Math.max(0, whole(start)), whole(end) < 0 ? undefined : whole(end)),
    ),
    title: fixed((value) =>
      text(value).replace(/(?<![\p{L}\p{M}\d_])\p{Ll}/gu, (letter) => letter.toUpperCase()),
    ),
    toJson: fixed(toJson),
    trimPrefix: fixed((prefix, value) =>
      text(value).slice(text(value).startsWith(text(prefix)) ? text(prefix).length : 0),
    ),
    trunc: fixed((most, value) =>
      String(whole(most) < 0 ? bytes(value).subarray(whole(most)) : bytes(value).subarray(0, whole(most))),
    ),
  }),
);
