import type { WorkBudget } from "../../../util/interpreter/budget";
import { EvaluationError, ParseError } from "../../../util/interpreter/errors";
import {
  type ComparisonOperator,
  compare,
  comparisonHolds,
  isNumeric,
  isObject,
  type Json,
  type JsonObject,
  member,
  serialize,
  textOf,
  typeName,
} from "../../../util/interpreter/json";
import type { Expression } from "./expression";
import { parseRegex, type Regex } from "./regex";

type Binary = Extract<Expression, { type: "binary" }>;

const ARITHMETIC: Readonly<Record<string, (a: number, b: number) => number>> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
  "**": (a, b) => a ** b,
};

export function evaluate(expression: Expression, scope: JsonObject, budget: WorkBudget): Json {
  const valueFor = (part: Expression): Json => evaluate(part, scope, budget);
  budget.spend();
  switch (expression.type) {
    case "literal":
      return expression.value;
    case "name":
      return member(scope, expression.name) ?? null;
    case "list":
      return expression.items.map(valueFor);
    case "member":
      return memberOf(valueFor(expression.of), valueFor(expression.key), expression.optional);
    case "unary":
      return unary(expression.operator, valueFor(expression.operand));
    case "choice":
      return valueFor(truth(valueFor(expression.test), "?") ? expression.yes : expression.no);
    case "binary": {
      const { operator, right } = expression;
      const left = valueFor(expression.left);
      if (operator === "??") return left ?? valueFor(right);
      if (operator === "&&") return truth(left, operator) && truth(valueFor(right), operator);
      if (operator === "||") return truth(left, operator) || truth(valueFor(right), operator);
      return binary(expression, left, valueFor(right), budget);
    }
  }
}

function misuse(operator: string, ...operands: Json[]): EvaluationError {
  return new EvaluationError(`${operator} cannot be used on ${operands.map(typeName).join(" and ")}`);
}

function truth(value: Json, operator: string): boolean {
  if (typeof value === "boolean") return value;
  throw misuse(operator, value);
}

function memberOf(value: Json, key: Json, optional: boolean): Json {
  if (isObject(value) && typeof key === "string") return member(value, key) ?? null;
  if (Array.isArray(value) && typeof key === "number") return value.at(key) ?? null;
  if (value === null && optional) return null;
  throw new EvaluationError(`${typeName(value)} has no such field`);
}

function unary(operator: "!" | "-" | "len", value: Json): Json {
  if (operator === "!") return !truth(value, operator);
  if (operator === "-" && isNumeric(value)) return -value;
  if (operator === "len" && (typeof value === "string" || Array.isArray(value))) return value.length;
  if (operator === "len" && isObject(value)) return Object.keys(value).length;
  throw misuse(operator, value);
}

function binary({ operator, regex }: Binary, left: Json, right: Json, budget: WorkBudget): Json {
  if (operator === "==" || operator === "!=") return isEqual(left, right, budget) === (operator === "==");
  if (operator === "in") {
    if (isObject(right)) return typeof left === "string" && member(right, left) !== undefined;
    // `a in (b)` is a list of one, though it reads as a value in brackets.
    return (Array.isArray(right) ? right : [right]).some((item) => isEqual(left, item, budget));
  }
  const isOrdering = /^[<>]/.test(operator);
  if (isNumeric(left) && isNumeric(right)) {
    if (isOrdering) return comparisonHolds(operator as ComparisonOperator, compare(left, right));
    const calculate = ARITHMETIC[operator];
    if (calculate) return calculate(Number(left), Number(right));
  }
  if (operator === "+" && (typeof left === "string" || typeof right === "string")) {
    const joined = textOf(left) + textOf(right);
    budget.spendOnText(joined.length);
    return joined;
  }
  if (typeof left === "string" && typeof right === "string") {
    budget.spendOnText(left.length);
    if (isOrdering) return comparisonHolds(operator as ComparisonOperator, compare(left, right));
    if (operator === "=~") return (regex ?? patternFromEvent(right, budget))(left, budget);
    if (operator === "contains") return left.includes(right);
    if (operator === "startsWith") return left.startsWith(right);
    if (operator === "endsWith") return left.endsWith(right);
  }
  throw misuse(operator, left, right);
}

function isEqual(a: Json, b: Json, budget: WorkBudget): boolean {
  budget.spend();
  if (isNumeric(a) && isNumeric(b)) return compare(a, b) === 0;
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return a === b;
  const [one = "", other = ""] = [a, b].map((value) =>
    serialize(value, (object) => Object.keys(object).sort()),
  );
  budget.spend((one.length + other.length) / 8);
  return one === other;
}

function patternFromEvent(source: string, budget: WorkBudget): Regex {
  try {
    return parseRegex(source, budget);
  } catch (error) {
    throw error instanceof ParseError
      ? new EvaluationError("the pattern is not valid", error.message)
      : error;
  }
}
