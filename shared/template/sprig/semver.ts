import { EvaluationError } from "../../util/interpreter/errors";
import { compare, type JsonObject } from "../../util/interpreter/json";
import { asString, type FunctionTable, fixed, metered, onStrings } from "../runtime/arguments";
import type { TemplateValue } from "../runtime/format";
import { structOf, structValue } from "../runtime/struct";

interface Version {
  /** Major, minor and patch. */
  numbers: number[];
  prerelease: string;
  metadata: string;
}

const TYPE = "*semver.Version";
const MAX_LENGTH = 512;
const SUFFIXES = String.raw`(?:-([\da-z-]+(?:\.[\da-z-]+)*))?(?:\+([\da-z-]+(?:\.[\da-z-]+)*))?`;
const VERSION = new RegExp(String.raw`^v?(\d+(?:\.\d+){0,2})${SUFFIXES}$`, "i");
const CONSTRAINT = new RegExp(
  String.raw`^(!=|[<>]=?|=[<>]?|~>?|\^)?v?([\dx*]+(?:\.[\dx*]+){0,2})${SUFFIXES}$`,
  "i",
);

export const SEMVER_FUNCTIONS: FunctionTable = {
  semver: onStrings((text) => versionValue(parseVersion(text), text)),
  semverCompare: metered((budget, constraints, version) => {
    budget.spend(asString(constraints).length * 4);
    return satisfies(parseVersion(asString(version)), asString(constraints));
  }),
  ".Compare": fixed((a, b) => compareVersions(asVersion(a), asVersion(b))),
  ".GreaterThan": fixed((a, b) => compareVersions(asVersion(a), asVersion(b)) > 0),
  ".LessThan": fixed((a, b) => compareVersions(asVersion(a), asVersion(b)) < 0),
};

function parseVersion(text: string): Version {
  const [, digits, prerelease = "", metadata = ""] = (text.length <= MAX_LENGTH && VERSION.exec(text)) || [];
  if (!digits) throw new EvaluationError("it is not a semantic version");
  return { numbers: threeNumbers(digits.split(".")), prerelease, metadata };
}

function threeNumbers(parts: readonly (string | number)[]): number[] {
  return [0, 1, 2].map((index) => Number(parts[index] ?? 0));
}

function versionValue({ numbers, prerelease, metadata }: Version, original?: string): JsonObject {
  const [major = 0, minor = 0, patch = 0] = numbers;
  const text = `${numbers.join(".")}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
  const release = (...parts: number[]): JsonObject =>
    versionValue({ numbers: threeNumbers(parts), prerelease: "", metadata: "" });
  const getters = {
    IncMajor: () => release(major + 1),
    IncMinor: () => release(major, minor + 1),
    IncPatch: () => release(major, minor, prerelease ? patch : patch + 1),
    Major: () => major,
    Metadata: () => metadata,
    Minor: () => minor,
    Original: () => original ?? text,
    Patch: () => patch,
    Prerelease: () => prerelease,
    String: () => text,
  };
  return structValue({ type: TYPE, kind: "ptr", text, json: text, getters });
}

function asVersion(value: TemplateValue): Version {
  const struct = structOf(value);
  if (struct?.type !== TYPE) throw new EvaluationError("expected what semver gives");
  return parseVersion(struct.text);
}

/** Compares the first `length` numbers. */
function compareNumbers(a: Version, b: Version, length: number): number {
  const orders = a.numbers.slice(0, length).map((number, index) => compare(number, b.numbers[index] ?? 0));
  return orders.find(Boolean) ?? 0;
}

function compareVersions(a: Version, b: Version): number {
  const order = compareNumbers(a, b, 3) || compare(Number(!a.prerelease), Number(!b.prerelease));
  if (order) return order;
  const [left, right] = [a.prerelease.split("."), b.prerelease.split(".")];
  const orders = left
    .slice(0, right.length)
    .map((part, index) => compareIdentifiers(part, right[index] ?? ""));
  return orders.find(Boolean) ?? compare(left.length, right.length);
}

/** Numbers come before words. */
function compareIdentifiers(a: string, b: string): number {
  const [isWordA, isWordB] = [/\D/.test(a), /\D/.test(b)];
  if (isWordA !== isWordB) return isWordA ? 1 : -1;
  return isWordA ? compare(a, b) : compare(Number(a), Number(b));
}

function satisfies(version: Version, constraints: string): boolean {
  if (constraints.length > MAX_LENGTH) throw new EvaluationError("the constraint is too long");
  const alternatives = constraints.split("||").map((alternative) =>
    alternative
      .replace(/([^\s,]+)\s+-\s+/g, ">=$1 <=")
      .replace(/([<>=~^])\s+/g, "$1")
      .trim()
      .split(/[\s,]+/)
      .map((constraint) => meets(version, constraint)),
  );
  return alternatives.some((results) => results.every(Boolean));
}

function meets(version: Version, constraint: string): boolean {
  const [, operator = "=", digits, prerelease = ""] = CONSTRAINT.exec(constraint) ?? [];
  if (!digits) throw new EvaluationError("the constraint is not valid");
  const parts = digits.split(".");
  const wildcard = parts.findIndex((part) => /\D/.test(part));
  const given = wildcard < 0 ? parts.length : wildcard;
  const bound = { numbers: threeNumbers(parts.slice(0, given)), prerelease, metadata: "" };
  if (version.prerelease && !prerelease) return false;

  const exact = compareVersions(version, bound);
  // With a wildcard, the bound is a whole series, such as 1.2.x.
  const order = given === 3 ? exact : compareNumbers(version, bound, given);
  const isInSeries = (length: number): boolean =>
    exact >= 0 && compareNumbers(version, bound, Math.min(given, length)) === 0;
  switch (operator) {
    case "!=":
      return order !== 0;
    case ">":
      return (given === 0 ? exact : order) > 0;
    case "<":
      return exact < 0;
    case ">=":
    case "=>":
      return exact >= 0;
    case "<=":
    case "=<":
      return order <= 0;
    case "~":
    case "~>":
      return isInSeries(given === 3 && !bound.numbers.some(Boolean) ? 0 : 2);
    case "^":
      return isInSeries(bound.numbers.findIndex(Boolean) + 1 || 3);
    default:
      return given === 3 ? exact === 0 : isInSeries(given);
  }
}
