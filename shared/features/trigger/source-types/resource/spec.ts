import { ParseError } from "../../../../util/interpreter/errors";
import { readName } from "../../fields/references";
import type { SpecField } from "../../fields/spec-field";
import type { SourceSpec } from "../../interfaces/source-type";
import { parseReadPath, type ReadPath } from "../../language/read-path";
import { parseRegex, type Regex } from "../../language/regex";

export type ChangeType = "ADD" | "UPDATE" | "DELETE";

export interface ResourceSpec extends SourceSpec {
  group: string;
  version: string;
  plural: string;
  /** Undefined for all namespaces. */
  namespace: string | undefined;
  changeTypes: ChangeType[];
  prefix: string;
  labelSelector: string | undefined;
  fields: { path: ReadPath; source: unknown; pattern: Regex; negated: boolean }[];
  createdBy: number;
  afterStart: boolean;
  /** At a start, only the objects that no earlier run has seen are emitted as `ADD`. */
  skipSeen: boolean;
}

const LABEL_KEY = /^([a-z0-9.-]{1,253}\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const LABEL_VALUE = /^[\w.-]{0,63}$/;
const LABEL_VALUES = /^[\w.-]{0,63}(, *[\w.-]{1,63})*$/;

export function readResource(field: SpecField): ResourceSpec {
  const source = field.members(
    "group",
    "version",
    "resource",
    "namespace",
    "eventTypes",
    "filter",
    "metadata",
  );
  const filter = source.filter
    .whenAbsent("every object counts")
    .members("prefix", "labels", "fields", "createdBy", "afterStart", "skipSeen");
  return {
    group: readName(source.group.whenAbsent("the core group is meant")) ?? "",
    version: readName(source.version.required()) ?? "",
    plural: source.resource.required().matching(/^[a-z0-9-]+$/, "a plural in lower case, such as pods") ?? "",
    namespace: readName(source.namespace.whenAbsent("all namespaces are watched")),
    changeTypes: source.eventTypes
      .nonEmptyItems()
      .flatMap((item) => item.required().choice("ADD", "UPDATE", "DELETE") ?? []),
    prefix: filter.prefix.text() ?? "",
    labelSelector:
      filter.labels.whenAbsent("objects with any labels count").items().map(readLabelRequirement).join() ||
      undefined,
    fields: filter.fields.items().flatMap((item) => readFieldFilter(item) ?? []),
    createdBy: filter.createdBy.parsed("Time", parseTime) ?? Number.POSITIVE_INFINITY,
    afterStart: filter.afterStart.whenAbsent("existing objects arrive as ADD at a start").flag(),
    skipSeen: filter.skipSeen.flag(),
  };
}

function parseTime(text: string): number {
  const at = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(text) && Date.parse(text);
  if (at === false || Number.isNaN(at)) throw new ParseError("expected one such as 2026-07-18T12:00:00Z");
  return at;
}

function readLabelRequirement(field: SpecField): string {
  const entry = field.members("key", "operation", "value");
  const key = entry.key.required().matching(LABEL_KEY, "the key of a label") ?? "";
  const operation = entry.operation.choice("=", "==", "!=", "in", "notin", "exists", "!", "gt", "lt") ?? "=";
  switch (operation) {
    case "exists":
      return key;
    case "!":
      return `!${key}`;
    case "in":
    case "notin":
      return `${key} ${operation} (${entry.value.required().matching(LABEL_VALUES, "values of labels, with commas between")})`;
    case "gt":
    case "lt":
      return `${key}${operation === "gt" ? ">" : "<"}${entry.value.required().matching(/^\d{1,18}$/, "a whole number")}`;
    default:
      return `${key}${operation}${entry.value.matching(LABEL_VALUE, "the value of a label") ?? ""}`;
  }
}

function readFieldFilter(field: SpecField): ResourceSpec["fields"][number] | undefined {
  const { key, operation, value } = field.members("key", "operation", "value");
  const path = key.required().parsed("Path", parseReadPath);
  const pattern = value.parsed("Pattern", parseRegex) ?? (() => true);
  const negated = operation.choice("=", "==", "!=") === "!=";
  return path && { path, source: value.value, pattern, negated };
}
