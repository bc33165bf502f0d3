import { EvaluationError } from "../util/interpreter/errors";
import { isObject, type Json, type JsonObject, typeName } from "../util/interpreter/json";
import type { TemplateValue } from "./format";

export interface TemplateFunction {
  /** How many arguments it takes. The parser checks this. */
  arity: readonly [min: number, max: number];
  call(...args: TemplateValue[]): TemplateValue;
}

/** The functions that a template may call, by name. */
export type FunctionMap = ReadonlyMap<string, TemplateFunction>;

const MAX_ARGUMENTS = 100;

/** A function that takes exactly the arguments that `call` declares. */
export function fixed(call: TemplateFunction["call"]): TemplateFunction {
  return { arity: [call.length, call.length], call };
}

export function variadic(min: number, call: TemplateFunction["call"]): TemplateFunction {
  return { arity: [min, MAX_ARGUMENTS], call };
}

/** As in Go, empty lists and maps are false, like zero, nil and the empty string. */
export function isTrue(value: TemplateValue): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isObject(value) ? Object.keys(value).length > 0 : Boolean(value);
}

function wrongType(wanted: string, value: TemplateValue): never {
  throw new EvaluationError(`expected ${wanted}, not ${typeName(value)}`);
}

export function asString(value: TemplateValue): string {
  return typeof value === "string" ? value : wrongType("a string", value);
}

/** Go measures and cuts strings in bytes. */
export function asBytes(value: TemplateValue): Buffer {
  return Buffer.from(asString(value));
}

export function asInteger(value: TemplateValue): number {
  return Number.isInteger(value) ? Number(value) : wrongType("a whole number", value);
}

export function asList(value: TemplateValue): Json[] {
  return Array.isArray(value) ? value : wrongType("a list", value);
}

export function asObject(value: TemplateValue): JsonObject {
  return isObject(value) ? value : wrongType("an object", value);
}
