import type { TriggerDiagnosticCode } from "../../../protocol/reasons/trigger";
import { parseDuration } from "../../../util/duration";
import { BudgetExceededError, WorkBudget } from "../../../util/interpreter/budget";
import { ParseError } from "../../../util/interpreter/errors";
import { truncate } from "../../../util/text";
import { isRecord } from "../../../util/values";
import type { Lint, Severity } from "../../common/lint";

type SpecPath = Lint["path"];

/** What was read, and what is wrong with it. There is a `spec` only if no lint is an error. */
export interface ParsedSpec<Spec> {
  spec: Spec | undefined;
  lints: Lint[];
}

/** What the fields of one manifest share. */
interface ParseState {
  lints: Lint[];
  /** Bounds the time and memory that all its patterns, schedules and templates take together. */
  budget: WorkBudget;
}

/** What a field's text can be parsed as. Each has a diagnostic code in the catalogue. */
export type FieldSyntax<Code = TriggerDiagnosticCode> = Code extends `Invalid${infer What}` ? What : never;

const MAX_LIST_LENGTH = 500;
const MAX_LINTS = 200;
const STEPS_TO_PARSE: Partial<Record<FieldSyntax, number>> = { Cron: 2000, Timezone: 500 };

export function parseSpec<Spec>(root: unknown, read: (field: SpecField) => Spec): ParsedSpec<Spec> {
  const lints: Lint[] = [];
  const spec = read(new SpecField(root, [], { lints, budget: new WorkBudget() }));
  return { spec: lints.some(({ severity }) => severity === "error") ? undefined : spec, lints };
}

/** `spec.triggers[0].template` */
export function describePath(path: SpecPath): string {
  return path
    .map((step, index) => (typeof step === "number" ? `[${step}]` : `${index ? "." : ""}${step}`))
    .join("");
}

/**
 * One place in a manifest, which may hold anything or nothing. A wrong value is noted at its path and
 * read as if it were absent, so that one pass finds every mistake.
 */
export class SpecField {
  readonly value: unknown;
  readonly path: SpecPath;
  readonly #state: ParseState;

  constructor(value: unknown, path: SpecPath, state: ParseState) {
    this.value = value;
    this.path = path;
    this.#state = state;
  }

  /** As in Go, an empty string counts as absent. */
  get given(): boolean {
    return this.value !== undefined && this.value !== null && this.value !== "";
  }

  /** Go reads a field's name in any letter case, so manifests that say `configMap` for `configmap` run in Argo. */
  at(name: string): SpecField {
    const record = isRecord(this.value) ? this.value : {};
    const key = Object.hasOwn(record, name) ? name : Object.keys(record).find((one) => isSame(one, name));
    return new SpecField(
      key === undefined ? undefined : record[key],
      [...this.path, key ?? name],
      this.#state,
    );
  }

  /**
   * Reads this field, and drops the lints at the relative paths that `isIgnored` picks. `Unsupported` and
   * `TooLarge` are kept.
   */
  ignoringLints<Result>(isIgnored: (path: SpecPath) => boolean, read: (field: SpecField) => Result): Result {
    const lints: Lint[] = [];
    const result = read(new SpecField(this.value, this.path, { ...this.#state, lints }));
    for (const lint of lints) {
      if (/^(Unsupported|TooLarge)$/.test(lint.code) || !isIgnored(lint.path.slice(this.path.length)))
        this.#add(lint);
    }
    return result;
  }

  /** `problem` completes a sentence that starts with the field's path. */
  fail(code: TriggerDiagnosticCode, problem: string): undefined {
    return this.#note("error", code, problem);
  }

  warn(code: TriggerDiagnosticCode, problem: string): undefined {
    return this.#note("warning", code, problem);
  }

  required(): this {
    if (!this.given) this.fail("MissingField", "is required");
    return this;
  }

  /** Returns the named members of a mapping, and warns of any other. */
  members<const Key extends string>(...keys: Key[]): Record<Key, SpecField> {
    for (const [key, field] of this.entries()) {
      if (keys.some((known) => isSame(known, key))) continue;
      const meant = keys.find((known) => isNearly(known, key));
      field.warn(
        "UnknownField",
        `is not a known field, and has no effect${meant ? `; did you mean ${meant}?` : ""}`,
      );
    }
    return Object.fromEntries(keys.map((key) => [key, this.at(key)])) as Record<Key, SpecField>;
  }

  entries(): [string, SpecField][] {
    if (!isRecord(this.value)) return this.#expected("a mapping") ?? [];
    return this.#capped(Object.keys(this.value), MAX_LIST_LENGTH).map((key) => [key, this.at(key)]);
  }

  items(max = MAX_LIST_LENGTH): SpecField[] {
    if (!Array.isArray(this.value)) return this.#expected("a list") ?? [];
    return this.#capped(this.value, max).map(
      (item, index) => new SpecField(item, [...this.path, index], this.#state),
    );
  }

  /** Like `items`, but an absent or empty list is an error. */
  nonEmptyItems(max?: number): SpecField[] {
    if (Array.isArray(this.value) && this.value.length === 0) this.fail("MissingField", "must not be empty");
    return this.required().items(max);
  }

  /** A number or a boolean that YAML left unquoted counts as its text. */
  text(): string | undefined {
    if (!["string", "number", "boolean"].includes(typeof this.value)) return this.#expected("text");
    return String(this.value) || undefined;
  }

  requiredText(): string {
    return this.required().text() ?? "";
  }

  textMap(): Record<string, string> {
    return Object.fromEntries(this.entries().map(([key, field]) => [key, field.text() ?? ""]));
  }

  flag(): boolean {
    return typeof this.value === "boolean" ? this.value : (this.#expected("true or false") ?? false);
  }

  number(min: number, max: number): number | undefined {
    const { value } = this;
    const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
    const fits = typeof number === "number" && number >= min && number <= max;
    return fits ? number : this.#expected(`a number from ${min} to ${max}`);
  }

  integer(min: number, max: number): number | undefined {
    const number = this.number(min, max);
    return number === undefined || Number.isInteger(number) ? number : this.#expected("a whole number");
  }

  /** In milliseconds. */
  duration(): number | undefined {
    const ms = parseDuration(typeof this.value === "string" ? this.value : "");
    return ms !== undefined && ms >= 0 && Number.isFinite(ms)
      ? ms
      : this.#expected("a duration such as 10s or 1h30m");
  }

  choice<const Choice extends string>(...choices: Choice[]): Choice | undefined {
    return choices.find((choice) => choice === this.value) ?? this.#expected(`one of ${choices.join(", ")}`);
  }

  matching(pattern: RegExp, what: string): string | undefined {
    const text = this.text();
    return text === undefined || (text.length <= 2048 && pattern.test(text)) ? text : this.#expected(what);
  }

  /** Parses the text. If that fails, the lint's code is made from `what`, as in `InvalidPath`. */
  parsed<Result>(what: FieldSyntax, parse: (text: string, budget: WorkBudget) => Result): Result | undefined {
    const text = this.text();
    try {
      if (text === undefined) return undefined;
      this.#state.budget.spend((STEPS_TO_PARSE[what] ?? 20) + text.length);
      return parse(text, this.#state.budget);
    } catch (error) {
      if (error instanceof BudgetExceededError) {
        return this.fail(
          "TooLarge",
          "is past the patterns, schedules and text that one object may have; split it",
        );
      }
      if (!(error instanceof ParseError)) throw error;
      return this.fail(`Invalid${what}`, `is not a valid ${what.toLowerCase()}: ${error.message}`);
    }
  }

  #expected(what: string): undefined {
    return this.given ? this.fail("InvalidField", `must be ${what}`) : undefined;
  }

  #capped<Item>(items: Item[], max: number): Item[] {
    if (items.length > max) this.fail("InvalidField", `has more than ${max} entries`);
    return items.slice(0, max);
  }

  #note(severity: Severity, code: TriggerDiagnosticCode, problem: string): undefined {
    const sentence = truncate(`${describePath(this.path)} ${problem}`, 500);
    // One character beyond Latin-1 in a regular expression would double the size of the bundle in memory.
    this.#add({ path: this.path, severity, code, message: sentence.replace(/(?<![.?\u2026])$/, ".") });
    return undefined;
  }

  #add(lint: Lint): void {
    const { lints } = this.#state;
    // However many warnings came before it, an error must be kept.
    if (lints.length < MAX_LINTS) lints.push(lint);
    else if (lint.severity === "error") lints[MAX_LINTS - 1] = lint;
  }
}

function isSame(a: string, b: string): boolean {
  return a.length === b.length && a.toLowerCase() === b.toLowerCase();
}

function isNearly(a: string, b: string): boolean {
  const [one, other] = [a, b].map((key) => key.toLowerCase().replace(/[_-]|s$/g, ""));
  return one === other;
}
