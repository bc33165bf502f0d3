import { WorkBudget } from "../../../util/interpreter/budget";
import { ParseError } from "../../../util/interpreter/errors";
import { type Json, parseNumber } from "../../../util/interpreter/json";
import { Scanner, unquote } from "../../../util/interpreter/scanner";
import { parseRegex, type Regex } from "./regex";

/** A Sensor's `exprs` are written for govaluate, and an EventSource's `filter.expression` for expr. */
export type Dialect = "govaluate" | "expr";

export type Expression =
  | { type: "literal"; value: Json }
  | { type: "name"; name: string }
  | { type: "list"; items: Expression[] }
  | { type: "member"; of: Expression; key: Expression; optional: boolean }
  | { type: "unary"; operator: "!" | "-" | "len"; operand: Expression }
  | { type: "binary"; operator: string; left: Expression; right: Expression; regex?: Regex }
  | { type: "choice"; test: Expression; yes: Expression; no: Expression };

const MAX_EXPRESSION_LENGTH = 2048;
const NAME = /[\p{L}_$][\p{L}\d_$]*/uy;
const ESCAPED_NAME = /(?:[\p{L}_]|\\.)(?:[\p{L}\d_]|\\.)*/suy;
const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/sy;

/** Binary operators, loosest first. */
const LEVELS: Readonly<Record<Dialect, readonly RegExp[]>> = {
  govaluate: [/\?\?/y, /\|\|/y, /&&/y, /[=!][=~]|[<>]=?|(in|IN)\b/y, /[+-]/y, /\*(?!\*)|[/%]/y, /\*\*/y],
  expr: [
    /\|\||or\b/y,
    /&&|and\b/y,
    /[=!]=|[<>]=?|(not\s+)?(in|matches|contains|startsWith|endsWith)\b/y,
    /[+-]/y,
    /\*(?!\*)|[/%]/y,
    /\*\*/y,
    /\?\?/y,
  ],
};
const SYNONYMS: Readonly<Record<string, string>> = { or: "||", and: "&&", IN: "in", matches: "=~" };

/** `names` are those that the expression may use. */
export function parseExpression(
  text: string,
  dialect: Dialect,
  names: readonly string[],
  budget = new WorkBudget(),
): Expression {
  return new ExpressionParser(new Scanner(text, MAX_EXPRESSION_LENGTH), dialect, names, budget).whole();
}

class ExpressionParser {
  readonly #scanner: Scanner;
  readonly #levels: readonly RegExp[];
  readonly #isExpr: boolean;
  readonly #names: readonly string[];
  readonly #budget: WorkBudget;

  constructor(scanner: Scanner, dialect: Dialect, names: readonly string[], budget: WorkBudget) {
    this.#scanner = scanner;
    this.#levels = LEVELS[dialect];
    this.#isExpr = dialect === "expr";
    this.#names = names;
    this.#budget = budget;
  }

  whole(): Expression {
    const expression = this.#choice();
    return this.#scanner.skipSpace().done ? expression : this.#scanner.expected("a supported operator");
  }

  #take(token: string | RegExp): string | undefined {
    return this.#scanner.skipSpace().take(token);
  }

  #choice(): Expression {
    return this.#scanner.nested(() => {
      const test = this.#binary(0);
      if (!this.#take("?")) return test;
      const yes = this.#choice();
      if (this.#take(":")) return { type: "choice", test, yes, no: this.#choice() };
      return this.#isExpr ? this.#scanner.expected('":"') : { type: "choice", test, yes, no: literal(null) };
    });
  }

  #binary(level: number): Expression {
    const operators = this.#levels[level];
    if (!operators) return this.#unary();
    let left = this.#binary(level + 1);
    for (let written = this.#take(operators); written; written = this.#take(operators)) {
      left = binary(written, left, this.#binary(level + 1), this.#budget);
    }
    return left;
  }

  #unary(): Expression {
    const written = this.#take(this.#isExpr ? /[!-]|not\b/y : /[!-]/y);
    if (!written) return this.#isExpr ? this.#members(this.#primary()) : this.#primary();
    return {
      type: "unary",
      operator: written === "-" ? "-" : "!",
      operand: this.#scanner.nested(() => this.#unary()),
    };
  }

  #members(start: Expression): Expression {
    let of = start;
    let optional = false;
    for (let opener = this.#take(/\??\.|\[/y); opener; opener = this.#take(/\??\.|\[/y)) {
      optional ||= opener === "?.";
      const bracketed = opener === "[" || (opener === "?." && this.#take("["));
      const key = bracketed ? this.#choice() : literal(this.#scanner.expect(NAME, "a field"));
      if (bracketed) this.#scanner.skipSpace().expect("]");
      of = { type: "member", of, key, optional };
    }
    return of;
  }

  #primary(): Expression {
    const number = this.#take(/\d+(\.\d+)?([eE][+-]?\d+)?/y);
    if (number) return literal(parseNumber(number) ?? this.#scanner.expected("a shorter number"));
    const quoted = this.#take(STRING);
    if (quoted) return literal(this.#isExpr ? unquote(quoted) : unescaped(quoted.slice(1, -1)));
    if (this.#take("(")) {
      const items = this.#items(")");
      const [only] = items;
      if (only && items.length === 1) return only;
      return this.#isExpr ? this.#scanner.expected("one value in the brackets") : { type: "list", items };
    }
    if (!this.#isExpr) {
      const bracketed = this.#take(/\[(?:[^\]\\]|\\.)+\]/sy);
      if (bracketed) return this.#name(unescaped(bracketed.slice(1, -1)));
      return this.#word(unescaped(this.#scanner.expect(ESCAPED_NAME, "a value")));
    }
    const raw = this.#take(/`[^`]*`/y);
    if (raw) return literal(raw.slice(1, -1));
    if (this.#take("[")) return { type: "list", items: this.#items("]") };
    return this.#word(this.#scanner.expect(NAME, "a value"));
  }

  #items(closer: string): Expression[] {
    const items: Expression[] = [];
    while (!this.#take(closer)) {
      if (items.length > 0) this.#scanner.expect(",", `"${closer}"`);
      items.push(this.#choice());
    }
    return items;
  }

  #word(word: string): Expression {
    if (word === "true" || word === "false") return literal(word === "true");
    if (word === "nil" && this.#isExpr) return literal(null);
    if (!this.#take("(")) return this.#name(word);
    if (word !== "len" || !this.#isExpr) throw new ParseError(`the function ${word} is not supported`);
    const operand = this.#choice();
    this.#scanner.skipSpace().expect(")");
    return { type: "unary", operator: "len", operand };
  }

  #name(name: string): Expression {
    if (this.#names.includes(name)) return { type: "name", name };
    throw new ParseError(`${name} is none of the names it can use: ${this.#names.join(", ")}`);
  }
}

function literal(value: Json): Expression {
  return { type: "literal", value };
}

function unescaped(text: string): string {
  return text.replace(/\\(.)/gs, "$1");
}

function binary(written: string, left: Expression, right: Expression, budget: WorkBudget): Expression {
  const positive = written === "!~" ? "=~" : written.replace(/^not\s+/, "");
  if (positive !== written)
    return { type: "unary", operator: "!", operand: binary(positive, left, right, budget) };
  const operator = SYNONYMS[written] ?? written;
  const isPattern = operator === "=~" && right.type === "literal" && typeof right.value === "string";
  return {
    type: "binary",
    operator,
    left,
    right,
    regex: isPattern ? parseRegex(String(right.value), budget) : undefined,
  };
}
