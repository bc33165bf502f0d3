import { randomUUID } from "node:crypto";
import { isRecord } from "../values";
import { EvaluationError } from "./errors";
import { formatSize, MAX_DOCUMENT_BYTES, MAX_DOCUMENT_DEPTH } from "./limits";

/** An integer that a double cannot hold, such as a 64-bit id, is a bigint and keeps its digits. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export function isObject(value: unknown): value is JsonObject {
  return isRecord(value);
}

export function isNumeric(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

/** Keys come from users, so `constructor` and `__proto__` must be keys like any other. */
export function member(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function setMember(object: JsonObject, key: string, value: Json): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

export function parseJson(text: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new EvaluationError("it is not JSON", String(error));
  }
  return hasLostDigits(value, 0) ? parseWithLongIntegers(text) : value;
}

/** Whether JSON.parse rounded an integer. Also throws if the value is nested so deeply that it could overflow the stack. */
function hasLostDigits(value: Json, depth: number): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (depth === MAX_DOCUMENT_DEPTH)
    throw new EvaluationError(`it is nested more than ${MAX_DOCUMENT_DEPTH} deep`);
  let lost = false;
  for (const item of Array.isArray(value) ? value : Object.values(value))
    lost = hasLostDigits(item, depth + 1) || lost;
  return lost;
}

function parseWithLongIntegers(json: string): Json {
  const mark = randomUUID();
  const marked = json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d{16,40}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** Writes JSON, and throws at the size limit. A small value that holds one part many times can be far above it. */
export function serialize(root: Json, keysOf: (object: JsonObject) => string[] = Object.keys): string {
  let size = 0;
  const counted = (text: string): string => {
    size += text.length + 1;
    if (size > MAX_DOCUMENT_BYTES * 1.5) throw tooLarge();
    return text;
  };
  const write = (value: Json | undefined): string => {
    if (typeof value === "bigint") return counted(String(value));
    if (typeof value !== "object" || value === null) return counted(JSON.stringify(value ?? null));
    if (Array.isArray(value)) return `${counted("[")}${value.map(write).join()}]`;
    const members = keysOf(value).map((key) => `${write(key)}:${write(value[key])}`);
    return `${counted("{")}${members.join()}}`;
  };
  return write(root);
}

/** A much quicker `serialize` for a value that came from a parser, and so holds no part twice. */
export function serializeParsed(root: Json): string {
  try {
    const text = JSON.stringify(root);
    if (text.length <= MAX_DOCUMENT_BYTES) return text;
  } catch {
    // JSON.stringify throws on a bigint, which `serialize` can write.
  }
  return serialize(root);
}

export function tooLarge(): EvaluationError {
  return new EvaluationError(`the result is larger than ${formatSize(MAX_DOCUMENT_BYTES)}`);
}

/** Returns a string unchanged, null as the empty string, and anything else as JSON. */
export function textOf(value: Json): string {
  if (value === null) return "";
  return typeof value === "string" ? value : serialize(value);
}

export function typeName(value: Json | undefined): string {
  if (value === undefined) return "a missing value";
  if (value === null) return "null";
  if (Array.isArray(value)) return "a list";
  if (isNumeric(value)) return "a number";
  return isObject(value) ? "an object" : `a ${typeof value}`;
}

/** Returns -1, 0 or 1. A number and a bigint compare by value. */
export function compare<T extends string | number | bigint>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export type ComparisonOperator = "==" | "!=" | "<" | "<=" | ">" | ">=";

/** Whether the operator is true of two values for which `compare` returned `order`. */
export function comparisonHolds(comparison: ComparisonOperator, order: number): boolean {
  if (comparison === "!=") return order !== 0;
  return comparison.includes(order < 0 ? "<" : order > 0 ? ">" : "=");
}

/** Parses a decimal number, or returns undefined. `Number` alone would read "" as 0. */
export function parseNumber(text: string): number | bigint | undefined {
  if (text.length > 400 || !/^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/.test(text)) return undefined;
  return /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text);
}
