import { parseTemplate, type Template } from "../../../template/parse";
import type { WorkBudget } from "../../../util/interpreter/budget";
import { ParseError } from "../../../util/interpreter/errors";
import { type ComparisonOperator, parseNumber } from "../../../util/interpreter/json";
import type { FieldSyntax, SpecField } from "../fields/spec-field";
import { type Expression, parseExpression } from "../language/expression";
import { parseReadPath, type ReadPath } from "../language/read-path";
import { parseRegex, type Regex } from "../language/regex";
import { parseTimezone, wallClock } from "../language/schedule";

export interface Script {
  language: "jq" | "lua";
  source: string;
}

export type DataTest =
  | { type: "string"; negated: boolean; patterns: Regex[] }
  | { type: "number"; comparison: ComparisonOperator; numbers: (number | bigint)[] }
  | { type: "bool"; negated: boolean; values: boolean[] };

export type EventFilter =
  | { type: "and" | "or"; filters: EventFilter[] }
  | { type: "expr"; text: string; expression: Expression; fields: { name: string; path: ReadPath }[] }
  | { type: "data"; path: ReadPath; template: Template | undefined; test: DataTest }
  | { type: "context"; key: "type" | "source" | "subject" | "datacontenttype"; value: string }
  | { type: "time"; start: string; stop: string; clock(at: number): string }
  | { type: "script"; script: Script };

export interface Dependency {
  name: string;
  source: string;
  event: string;
  transform: Script | undefined;
  filter: EventFilter | undefined;
  /** The dependency as it was written. The agent compares it to detect an edit. */
  raw: unknown;
}

const MAX_SCRIPT_LENGTH = 65_536;

export function readDependency(field: SpecField): Dependency {
  const { name, eventSourceName, eventName, transform, filters, filtersLogicalOperator } = field.members(
    "name",
    "eventSourceName",
    "eventName",
    "transform",
    "filters",
    "filtersLogicalOperator",
  );
  for (const one of [eventSourceName, eventName]) {
    if (typeof one.value === "string" && one.value.includes("*"))
      one.fail("Unsupported", "must be one name, not a glob");
  }
  const { jq, script } = transform.members("jq", "script");
  if (jq.given && script.given) script.warn("IgnoredField", "has no effect beside jq");
  return {
    name: name.requiredText(),
    source: eventSourceName.requiredText(),
    event: eventName.requiredText(),
    transform: readScript(jq, "jq") ?? readScript(script, "lua"),
    filter: readFilters(filters.whenAbsent("every event passes"), filtersLogicalOperator),
    raw: field.value,
  };
}

export function scriptsOf({ transform, filter }: Dependency): Script[] {
  const within = (one: EventFilter): Script[] =>
    "filters" in one ? one.filters.flatMap(within) : one.type === "script" ? [one.script] : [];
  return [...(transform ? [transform] : []), ...(filter ? within(filter) : [])];
}

/** The scripts of a dependency, also of one that has errors elsewhere. */
export function scriptFieldsOf(dependency: SpecField): { field: SpecField; script: Script }[] {
  const transform = dependency.at("transform");
  const jq = transform.at("jq");
  return [jq.given ? jq : transform.at("script"), dependency.at("filters").at("script")].flatMap((field) => {
    const script = readScript(field, field === jq ? "jq" : "lua");
    return script ? { field, script } : [];
  });
}

function readScript(field: SpecField, language: Script["language"]): Script | undefined {
  return field.parsed("Script", (source) => {
    if (source.length > MAX_SCRIPT_LENGTH)
      throw new ParseError(`it is longer than ${MAX_SCRIPT_LENGTH} characters`);
    return { language, source };
  });
}

function readFilters(field: SpecField, operator: SpecField): EventFilter | undefined {
  const kinds = field.members(
    "exprs",
    "data",
    "context",
    "time",
    "script",
    "exprLogicalOperator",
    "dataLogicalOperator",
  );
  const script = readScript(kinds.script, "lua");
  return joined(readJoin(operator), [
    joined(readJoin(kinds.exprLogicalOperator), kinds.exprs.items().map(readExprFilter)),
    joined(readJoin(kinds.dataLogicalOperator), kinds.data.items().map(readDataFilter)),
    readContextFilter(kinds.context),
    readTimeFilter(kinds.time),
    script && { type: "script", script },
  ]);
}

function readJoin(operator: SpecField): "and" | "or" {
  return operator.whenAbsent("all must pass").choice("and", "or") ?? "and";
}

function joined(type: "and" | "or", entries: readonly (EventFilter | undefined)[]): EventFilter | undefined {
  const filters = entries.filter((filter) => filter !== undefined);
  return filters.length > 1 ? { type, filters } : filters[0];
}

function readExprFilter(field: SpecField): EventFilter | undefined {
  const { expr, fields } = field.members("expr", "fields");
  const bindings = fields.nonEmptyItems().map((item) => {
    const { name, path } = item.members("name", "path");
    return { name: name.requiredText(), path: path.required().parsed("Path", parseReadPath) };
  });
  const names = bindings.map(({ name }) => name);
  return expr.required().parsed("Expression", (text, budget) => ({
    type: "expr",
    text,
    expression: parseExpression(text, "govaluate", names, budget),
    fields: bindings.flatMap(({ name, path }) => (path ? { name, path } : [])),
  }));
}

function readDataFilter(field: SpecField): EventFilter | undefined {
  const entry = field.members("path", "type", "value", "comparator", "template");
  const path = entry.path.required().parsed("Path", parseReadPath);
  const template = entry.template.parsed("Template", parseTemplate);
  const test = readDataTest(entry.type, entry.comparator, entry.value.nonEmptyItems());
  return path && test && { type: "data", path, template, test };
}

function readDataTest(
  typeField: SpecField,
  comparator: SpecField,
  values: readonly SpecField[],
): DataTest | undefined {
  comparator.whenAbsent("the filter tests for equality");
  const type = typeField.required().choice("string", "number", "bool");
  const each = <Value>(what: FieldSyntax, parse: (text: string, budget: WorkBudget) => Value): Value[] =>
    values.flatMap((value) => value.required().parsed(what, parse) ?? []);
  if (type === "number") {
    const written = comparator.choice("=", "!=", "<", "<=", ">", ">=") ?? "=";
    return { type, comparison: written === "=" ? "==" : written, numbers: each("Number", readNumber) };
  }
  const negated = type !== undefined && comparator.choice("=", "!=") === "!=";
  if (type === "bool") return { type, negated, values: each("Boolean", readBoolean) };
  return type && { type, negated, patterns: each("Pattern", parseRegex) };
}

function readNumber(text: string): number | bigint {
  const number = parseNumber(text);
  if (number === undefined) throw new ParseError("expected digits");
  return number;
}

function readBoolean(text: string): boolean {
  if (!/^(1|t|true|0|f|false)$/i.test(text)) throw new ParseError("expected true or false");
  return /^[1t]/i.test(text);
}

function readContextFilter(field: SpecField): EventFilter | undefined {
  const context = field.members("type", "source", "subject", "datacontenttype", "id", "specversion", "time");
  for (const other of [context.id, context.specversion, context.time]) {
    if (other.given) other.warn("IgnoredField", "is not compared");
  }
  const filters = (["type", "source", "subject", "datacontenttype"] as const).map(
    (key): EventFilter | undefined => {
      const value = context[key].text();
      return value === undefined ? undefined : { type: "context", key, value };
    },
  );
  return joined("and", filters);
}

function readTimeFilter(field: SpecField): EventFilter | undefined {
  if (!field.given) return undefined;
  const time = field.members("start", "stop", "timezone");
  const [start, stop] = [time.start, time.stop].map((end) =>
    end
      .required()
      .matching(/^([01]?\d|2[0-3]):[0-5]\d:[0-5]\d$/, "a time of day, as HH:MM:SS")
      ?.padStart(8, "0"),
  );
  const clock = wallClock(time.timezone.parsed("Timezone", parseTimezone) ?? "UTC");
  if (start && start === stop) return time.stop.fail("InvalidField", "must differ from start");
  return start && stop ? { type: "time", start, stop, clock } : undefined;
}
