import { EvaluationError } from "../../util/interpreter/errors";
import { isNumeric, isObject, type Json, typeName } from "../../util/interpreter/json";
import { formatSize, MAX_RESULT_BYTES } from "../../util/interpreter/limits";
import { structOf } from "./struct";

/** Undefined stands for a missing field, which Go treats differently from null. */
export type TemplateValue = Json | undefined;

export function checkResultSize(length: number, limit = MAX_RESULT_BYTES): void {
  if (length > limit) throw new EvaluationError(`the result is larger than ${formatSize(limit)}`);
}

/** Joins the texts of the items. Throws before it builds a result that is too large. */
export function joinBounded<Item>(
  items: readonly Item[],
  textFor: (item: Item, index: number) => string,
  separator = "",
): string {
  let length = 0;
  const texts = items.map((item, index) => {
    const text = textFor(item, index);
    length += text.length + separator.length;
    checkResultSize(length);
    return text;
  });
  return texts.join(separator);
}

/** Go's `%v`, except that a large whole number keeps its digits where Go writes `1.234567e+06`. */
export function formatValue(value: TemplateValue): string {
  if (value === undefined || value === null) return "<nil>";
  if (Array.isArray(value)) return `[${joinBounded(value, formatValue, " ")}]`;
  if (!isObject(value)) return String(value);
  const struct = structOf(value);
  if (struct) return struct.text;
  return `map[${joinBounded(Object.keys(value).sort(), (key) => `${key}:${formatValue(value[key])}`, " ")}]`;
}

/** Go's `fmt.Sprint`, which puts a space between operands when neither is a string. */
export function sprint(values: readonly TemplateValue[]): string {
  return joinBounded(values, (value, index) => {
    const isSpaced = index > 0 && typeof value !== "string" && typeof values[index - 1] !== "string";
    return `${isSpaced ? " " : ""}${formatValue(value)}`;
  });
}

export function sprintf(format: string, values: readonly TemplateValue[]): string {
  const unused = [...values];
  const text = joinBounded(format.split(/(%[-+0]{0,3}\d{0,3}(?:\.\d{0,2})?.?)/s), (part, index) => {
    if (index % 2 === 0) return part;
    if (part === "%%") return "%";
    if (unused.length === 0) throw new EvaluationError("printf has too few values");
    const [, flags = "", width, precision, verb = ""] = /^%([-+0]*)(\d*)(?:\.(\d*))?(.?)$/s.exec(part) ?? [];
    const value = unused.shift();
    const sign = flags.includes("+") && isNumeric(value) && value >= 0 && verb !== "v" ? "+" : "";
    const formatted = formatVerb(verb, value, precision === undefined ? undefined : Number(precision));
    return pad(sign + formatted, flags, Number(width));
  });
  if (unused.length > 0) throw new EvaluationError("printf has too many values");
  return text;
}

function formatVerb(verb: string, value: TemplateValue, precision: number | undefined): string {
  const isInteger = typeof value === "bigint" || Number.isSafeInteger(value);
  if (verb === "v" || verb === "s" || verb === "t") return formatValue(value).slice(0, precision);
  if (verb === "q" && typeof value === "string") return quote(value);
  if (verb === "f" && isNumeric(value)) return Number(value).toFixed(precision ?? 6);
  if (verb === "d" && isInteger) return String(value);
  if (verb === "x" && isNumeric(value) && isInteger) return value.toString(16);
  if (verb === "x" && typeof value === "string") return Buffer.from(value).toString("hex");
  throw new EvaluationError(`printf has a verb that does not fit ${typeName(value)}`, `%${verb}`);
}

function pad(text: string, flags: string, width: number): string {
  if (flags.includes("-")) return text.padEnd(width);
  if (!flags.includes("0")) return text.padStart(width);
  const sign = /^[+-]?/.exec(text)?.[0] ?? "";
  return sign + text.slice(sign.length).padStart(width - sign.length, "0");
}

/** Go's `%q`, which escapes what cannot be printed. */
export function quote(text: string): string {
  const escaped = text.replace(/["\\]|[^ \p{L}\p{M}\p{N}\p{P}\p{S}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    if (code >= 7 && code <= 13) return `\\${"abtnvfr"[code - 7]}`;
    if (character === '"' || character === "\\") return `\\${character}`;
    const [letter, width] = code < 0x80 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    return `\\${letter}${code.toString(16).padStart(width, "0")}`;
  });
  return `"${escaped}"`;
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
