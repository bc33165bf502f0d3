import type { WorkBudget } from "../../../util/interpreter/budget";
import { ParseError } from "../../../util/interpreter/errors";
import {
  type ComparisonOperator,
  compare,
  comparisonHolds,
  isNumeric,
  type Json,
  member,
  parseNumber,
} from "../../../util/interpreter/json";
import { Scanner, unquote } from "../../../util/interpreter/scanner";

/** A gjson path. Each `|` starts a stage, which takes the whole result of the one before. */
export interface ReadPath {
  text: string;
  stages: Stages;
}

type Stages = readonly (readonly ReadStep[])[];
type ReadStep =
  | { type: "key"; key: string }
  | { type: "hash" }
  | { type: "query"; subject: Stages; test: QueryTest | undefined; all: boolean }
  | { type: "list"; items: Stages[] }
  | { type: "flatten"; deep: boolean };
interface QueryTest {
  operator: ComparisonOperator | "%" | "!%";
  operand: string;
}

const MAX_PATH_LENGTH = 1024;
/** What ends a key depends on where the path stands. */
const KEYS = {
  whole: /(?:[^.|\\]|\\.)*/sy,
  listed: /(?:[^.|\\,\]]|\\.)*/sy,
  queried: /(?:[^.|\\)=!<>%\s]|\\.)*/sy,
};
/** Any other name after `@` is a key, such as `@type`. */
const OTHER_MODIFIERS =
  /^@(reverse|ugly|pretty|this|valid|join|keys|values|tostr|fromstr|group|dig|flatten)(:|$)/;

export function parseReadPath(text: string): ReadPath {
  const scanner = new Scanner(text, MAX_PATH_LENGTH);
  const stages = parseStages(scanner, KEYS.whole);
  return scanner.done ? { text, stages } : scanner.expected('"." or "|"');
}

function parseStages(scanner: Scanner, key: RegExp): Stages {
  const stages: ReadStep[][] = [];
  do {
    const steps: ReadStep[] = [];
    do steps.push(scanner.nested(() => parseStep(scanner, key)));
    while (scanner.take("."));
    stages.push(steps);
  } while (scanner.take("|"));
  return stages;
}

function parseStep(scanner: Scanner, keyPattern: RegExp): ReadStep {
  if (scanner.take("#(")) return parseQuery(scanner);
  if (scanner.take("[")) {
    const items: Stages[] = [];
    do items.push(parseStages(scanner.skipSpace(), KEYS.listed));
    while (scanner.take(","));
    scanner.expect("]");
    return { type: "list", items };
  }
  if (scanner.take(/@flatten:\{\s*"deep"\s*:\s*true\s*\}/y)) return { type: "flatten", deep: true };

  const key = scanner.take(keyPattern) || scanner.expected("a key");
  if (key === "#") return { type: "hash" };
  if (key === "@flatten") return { type: "flatten", deep: false };
  if (OTHER_MODIFIERS.test(key)) throw new ParseError(`the modifier ${key} is not supported`);
  if (/^([{!]|#\[)/.test(key)) throw new ParseError(`a part that starts with ${key[0]} is not supported`);
  if (/[*?]/.test(key.replace(/\\./gs, ""))) throw new ParseError("wildcards are not supported");
  return { type: "key", key: key.replace(/\\(.)/gs, "$1") };
}

function parseQuery(scanner: Scanner): ReadStep {
  const subject = scanner.skipSpace().peek(/[=!<>%]/y) ? [] : parseStages(scanner, KEYS.queried);
  const operator = scanner.skipSpace().take(/==|!=|<=|>=|!%|[=<>%]/y);
  let test: QueryTest | undefined;
  if (operator) {
    const quoted = scanner.skipSpace().take(/"(?:[^"\\]|\\.)*"/sy);
    const operand = quoted ? unquote(quoted) : scanner.expect(/[^\s()"~]+/y, "a value");
    test = { operator: (operator === "=" ? "==" : operator) as QueryTest["operator"], operand };
  }
  scanner.skipSpace().expect(")");
  return { type: "query", subject, test, all: scanner.take("#") !== undefined };
}

/** Undefined if there is nothing at the path. */
export function readPath(path: ReadPath, root: Json, budget: WorkBudget): Json | undefined {
  return readStages(path.stages, root, budget);
}

function readStages(stages: Stages, root: Json, budget: WorkBudget): Json | undefined {
  return stages.reduce<Json | undefined>((value, steps) => readSteps(steps, 0, value, budget), root);
}

function readSteps(
  steps: readonly ReadStep[],
  index: number,
  value: Json | undefined,
  budget: WorkBudget,
): Json | undefined {
  const step = steps[index];
  if (!step || value === undefined) return value;
  budget.spend();
  const rest = (next: Json | undefined): Json | undefined => readSteps(steps, index + 1, next, budget);

  switch (step.type) {
    case "key":
      return rest(
        Array.isArray(value) && /^\d+$/.test(step.key) ? value[Number(step.key)] : member(value, step.key),
      );
    case "hash":
      if (!Array.isArray(value)) return rest(member(value, "#"));
      return index === steps.length - 1 ? value.length : present(value.map(rest));
    case "query": {
      if (!Array.isArray(value)) return undefined;
      const fits = (item: Json): boolean => passes(readStages(step.subject, item, budget), step.test, budget);
      return step.all ? present(value.filter(fits).map(rest)) : rest(value.find(fits));
    }
    case "list":
      return rest(present(step.items.map((item) => readStages(item, value, budget))));
    case "flatten":
      return rest(Array.isArray(value) ? flatten(value, step.deep, budget) : value);
  }
}

function present(values: readonly (Json | undefined)[]): Json[] {
  return values.filter((value) => value !== undefined);
}

function flatten(items: readonly Json[], deep: boolean, budget: WorkBudget): Json[] {
  return items.flatMap((item) => {
    budget.spend(Array.isArray(item) ? item.length + 1 : 1);
    return Array.isArray(item) && deep ? flatten(item, deep, budget) : item;
  });
}

function passes(value: Json | undefined, test: QueryTest | undefined, budget: WorkBudget): boolean {
  budget.spend();
  if (value === undefined || !test) return value !== undefined;
  const { operator, operand } = test;
  if (operator === "%" || operator === "!%") {
    return typeof value === "string" && isLike(value, operand, budget) === (operator === "%");
  }
  if (isNumeric(value)) return comparisonHolds(operator, compare(value, parseNumber(operand) ?? 0));
  return typeof value !== "object" && comparisonHolds(operator, compare(String(value), operand));
}

/** `*` stands for any text, and `?` for any character. */
function isLike(text: string, glob: string, budget: WorkBudget): boolean {
  let [at, next, star, starAt] = [0, 0, -1, 0];
  while (at < text.length) {
    budget.spend(0.05);
    if (glob[next] === "*") [star, starAt] = [next++, at];
    else if (glob[next] === "?" || glob[next] === text[at]) [at, next] = [at + 1, next + 1];
    else if (star < 0) return false;
    else [at, next] = [++starAt, star + 1];
  }
  return /^\**$/.test(glob.slice(next));
}
