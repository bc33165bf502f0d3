import { BudgetExceededError, type WorkBudget } from "../../util/interpreter/budget";
import { EvaluationError } from "../../util/interpreter/errors";
import { isObject, type Json, type JsonObject, typeName } from "../../util/interpreter/json";
import { MAX_DOCUMENT_DEPTH } from "../../util/interpreter/limits";
import type { TemplateValue } from "./format";
import { structOf } from "./struct";

/**
 * The renderer charges the budget for all that the arguments hold, and refuses any that are nested too deeply. A
 * function that can do more work than that, or give a far larger result, must spend from the budget first.
 */
export interface TemplateFunction {
  /** How many arguments it takes. The parser checks this. */
  arity: readonly [min: number, max: number];
  /** It does not look inside the items of its arguments, so it is not charged for them. */
  isShallow?: boolean;
  changesMaps?: boolean;
  call(args: readonly TemplateValue[], budget: WorkBudget): TemplateValue;
}

export type FunctionTable = Readonly<Record<string, TemplateFunction>>;

/** The functions that a template may call, by name. */
export type FunctionMap = ReadonlyMap<string, TemplateFunction>;

/** A template called `fail`. Its own message, which may quote the event, is the detail. */
export class FailError extends EvaluationError {}

export const MAX_ARGUMENTS = 100;
export const CHARACTERS_PER_STEP = 16;

/** A function that takes exactly the arguments that `call` declares. */
export function fixed(call: (...args: TemplateValue[]) => TemplateValue): TemplateFunction {
  return { arity: [call.length, call.length], call: (args) => call(...args) };
}

/** Like `fixed`, for arguments that must all be strings. */
export function onStrings(call: (...args: string[]) => TemplateValue): TemplateFunction {
  return { arity: [call.length, call.length], call: (args) => call(...args.map(asString)) };
}

/** Like `fixed`, with the budget before the arguments. */
export function metered(
  call: (budget: WorkBudget, ...args: TemplateValue[]) => TemplateValue,
): TemplateFunction {
  return { arity: [call.length - 1, call.length - 1], call: (args, budget) => call(budget, ...args) };
}

export function variadic(min: number, call: (...args: TemplateValue[]) => TemplateValue): TemplateFunction {
  return { arity: [min, MAX_ARGUMENTS], call: (args) => call(...args) };
}

export function shallow(table: FunctionTable): FunctionTable {
  return Object.fromEntries(Object.entries(table).map(([name, one]) => [name, { ...one, isShallow: true }]));
}

/** For the functions of sprig that hide an error. Running out of budget is never hidden. */
export function orElse<Result>(attempt: () => Result, fallback: Result): Result {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof EvaluationError && !(error instanceof BudgetExceededError)) return fallback;
    throw error;
  }
}

/** A template can build a map that holds itself, or wrap an event in a few levels more. */
export function checkDepth(depth: number): void {
  if (depth > 2 * MAX_DOCUMENT_DEPTH)
    throw new EvaluationError("a value is nested too deeply, or holds itself");
}

export function isMap(value: TemplateValue): value is JsonObject {
  return isObject(value) && !structOf(value);
}

/** As in Go, empty lists and maps are false, like zero, nil and the empty string. */
export function isTrue(value: TemplateValue): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isMap(value) ? Object.keys(value).length > 0 : Boolean(value);
}

function wrongType(wanted: string, value: TemplateValue): never {
  throw new EvaluationError(`expected ${wanted}, not ${structOf(value)?.type ?? typeName(value)}`);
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

export function asSize(value: TemplateValue): number {
  if (asInteger(value) < 0) throw new EvaluationError("the number is negative");
  return asInteger(value);
}

export function asList(value: TemplateValue): Json[] {
  return Array.isArray(value) ? value : wrongType("a list", value);
}

export function asObject(value: TemplateValue): JsonObject {
  return isMap(value) ? value : wrongType("an object", value);
}
