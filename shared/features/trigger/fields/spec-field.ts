import { isDeepStrictEqual } from "node:util";
import type { TriggerDiagnosticCode } from "../../../protocol/reasons/trigger";
import { parseDuration } from "../../../util/duration";
import { BudgetExceededError, WorkBudget } from "../../../util/interpreter/budget";
import { ParseError } from "../../../util/interpreter/errors";
import { nearest } from "../../../util/nearest";
import { truncate } from "../../../util/text";
import { isRecord } from "../../../util/values";
import { type Lint, type Severity, type Typo, typoOf } from "../../common/lint";
import type { FieldFacts, FieldIndex } from "./field-facts";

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
  /** What happens without a field, for the message on a key that was meant to be that field. */
  consequences: [SpecPath, string][];
  index: FieldIndex | undefined;
}

/** What a field's text can be parsed as. Each has a diagnostic code in the catalogue. */
export type FieldSyntax<Code = TriggerDiagnosticCode> = Code extends `Invalid${infer What}` ? What : never;

const MAX_LIST_LENGTH = 500;
const MAX_LINTS = 200;
const STEPS_TO_PARSE: Partial<Record<FieldSyntax, number>> = { Cron: 2000, Timezone: 500 };

export function parseSpec<Spec>(
  root: unknown,
  read: (field: SpecField) => Spec,
  index?: FieldIndex,
): ParsedSpec<Spec> {
  const state: ParseState = { lints: [], budget: new WorkBudget(), consequences: [], index };
  const spec = read(new SpecField(root, [], state));
  const lints = state.lints.map((lint) => withConsequence(lint, state));
  return { spec: lints.some(({ severity }) => severity === "error") ? undefined : spec, lints };
}

/** A misspelt key leaves its field unset, which can change what the object does. */
function withConsequence(lint: Lint, { consequences }: ParseState): Lint {
  const { path, typo } = lint;
  if (typo?.part !== "key") return lint;
  const meant = [...path.slice(0, -1), typo.meant];
  const [, consequence] = consequences.find(([other]) => isDeepStrictEqual(other, meant)) ?? [];
  const problem = `is not a known field, so ${consequence ?? `${typo.meant} is not set`}`;
  return { ...lint, message: messageAt(path, problem, typo) };
}

/** What is wrong comes first, since a lens or a row of the Problems view shows only the start. */
function messageAt(path: SpecPath, problem: string, typo: Typo | undefined): string {
  const start = Math.max(
    0,
    path.findLastIndex((step) => typeof step === "string"),
  );
  const sentence = truncate(`${describePath(path.slice(start))} ${problem}`, 400);
  return [
    // One character beyond Latin-1 in a regular expression would double the size of the bundle in memory.
    sentence.replace(/(?<![.?\u2026])$/, "."),
    ...(typo ? [`Did you mean ${typo.meant}?`] : []),
    ...(start > 0 ? [`See ${truncate(describePath(path), 200)}.`] : []),
  ].join(" ");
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

  /** `problem` completes a sentence that starts with the field's name. */
  fail(code: TriggerDiagnosticCode, problem: string, typo?: Typo): undefined {
    return this.#note("error", code, problem, typo);
  }

  warn(code: TriggerDiagnosticCode, problem: string, typo?: Typo): undefined {
    return this.#note("warning", code, problem, typo);
  }

  hint(code: TriggerDiagnosticCode, problem: string): undefined {
    return this.#note("hint", code, problem);
  }

  /** Tells the editor something about the field that the way it is read does not show. */
  describe(facts: FieldFacts): this {
    this.#state.index?.add(this.path, facts);
    return this;
  }

  /** `consequence` is a clause, such as `every event passes`. */
  whenAbsent(consequence: string): this {
    if (!this.given) this.#state.consequences.push([this.path, consequence]);
    return this.describe({ whenAbsent: consequence });
  }

  required(): this {
    if (!this.given) this.fail("MissingField", "is required");
    return this.describe({ isRequired: true });
  }

  /** Returns the named members of a mapping, and warns of any other. */
  members<const Key extends string>(...keys: Key[]): Record<Key, SpecField> {
    const members = Object.fromEntries(keys.map((key) => [key, this.at(key)])) as Record<Key, SpecField>;
    for (const [written, field] of this.describe({ members: keys }).entries()) {
      if (keys.some((known) => isSame(known, written)) || this.#state.lints.length >= MAX_LINTS) continue;
      const meant = nearest(
        written.replace(/[_-]/g, ""),
        keys.filter((key) => members[key].value === undefined),
      );
      field.warn(
        "UnknownField",
        "is not a known field, and has no effect",
        meant === undefined ? undefined : { part: "key", written, meant },
      );
    }
    return members;
  }

  entries(): [string, SpecField][] {
    this.describe({ type: "a mapping", shape: "mapping" });
    if (!isRecord(this.value)) return this.#expected("a mapping") ?? [];
    return this.#capped(Object.keys(this.value), MAX_LIST_LENGTH).map((key) => [key, this.at(key)]);
  }

  items(max = MAX_LIST_LENGTH): SpecField[] {
    this.describe({ type: "a list", shape: "list" });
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
    this.describe({ type: "text" });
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
    this.describe({ type: "true or false", shape: "boolean", values: ["true", "false"] });
    return typeof this.value === "boolean" ? this.value : (this.#expected("true or false") ?? false);
  }

  number(min: number, max: number): number | undefined {
    const { value } = this;
    const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
    const fits = typeof number === "number" && number >= min && number <= max;
    const type = `a number from ${min} to ${max}`;
    this.describe({ type });
    return fits ? number : this.#expected(type);
  }

  integer(min: number, max: number): number | undefined {
    const number = this.number(min, max);
    return number === undefined || Number.isInteger(number) ? number : this.#expected("a whole number");
  }

  /** In milliseconds. */
  duration(): number | undefined {
    const ms = parseDuration(typeof this.value === "string" ? this.value : "");
    const type = "a duration such as 10s or 1h30m";
    this.describe({ type });
    return ms !== undefined && ms >= 0 && Number.isFinite(ms) ? ms : this.#expected(type);
  }

  choice<const Choice extends string>(...choices: Choice[]): Choice | undefined {
    const type = `one of ${choices.join(", ")}`;
    this.describe({ type, values: choices });
    return (
      choices.find((choice) => choice === this.value) ?? this.#expected(type, typoOf(this.value, choices))
    );
  }

  matching(pattern: RegExp, what: string): string | undefined {
    const text = this.text();
    this.describe({ type: what });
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

  #expected(what: string, typo?: Typo): undefined {
    return this.given ? this.fail("InvalidField", `must be ${what}`, typo) : undefined;
  }

  #capped<Item>(items: Item[], max: number): Item[] {
    if (items.length > max) this.fail("InvalidField", `has more than ${max} entries`);
    return items.slice(0, max);
  }

  #note(severity: Severity, code: TriggerDiagnosticCode, problem: string, typo?: Typo): undefined {
    const { path } = this;
    this.#add({ path, severity, code, message: messageAt(path, problem, typo), ...(typo && { typo }) });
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
