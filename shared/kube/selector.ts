import { truncate } from "../util/text";
import type { StringMap } from "./objects";

export const OPERATORS = ["=", "!=", "in", "notin", "exists", "!", ">", "<"] as const;

interface Requirement {
  key: string;
  /** `==` is read as `=`. */
  operator: (typeof OPERATORS)[number];
  values: readonly string[];
}

/** All must hold, so an empty selector matches everything. */
export type Selector = readonly Requirement[];

const MAX_SELECTOR_LENGTH = 16_384;
const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DNS_LABEL = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/;
const INTEGER = /^-?\d{1,18}$/;

/** Reads a Kubernetes label selector, such as `env in (dev, test), !legacy`. */
export function parseSelector(text: string): { selector: Selector } | { problem: string } {
  if (text.length > MAX_SELECTOR_LENGTH)
    return { problem: `it is longer than ${MAX_SELECTOR_LENGTH} characters` };
  const selector: Requirement[] = [];
  for (const term of splitTerms(text)) {
    const requirement = parseTerm(term);
    if (!requirement || !isValid(requirement)) {
      const forms = "k=v, k!=v, k in (a,b), k notin (a,b), k or !k";
      return { problem: `${JSON.stringify(truncate(term, 100))} is not ${forms}, with valid label names` };
    }
    selector.push(requirement);
  }
  return { selector };
}

export function matchesSelector(selector: Selector, labels: StringMap = {}): boolean {
  return selector.every((requirement) =>
    holds(requirement, Object.hasOwn(labels, requirement.key) ? labels[requirement.key] : undefined),
  );
}

function holds({ operator, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === "!" || operator === "!=" || operator === "notin";
  switch (operator) {
    case "exists":
      return true;
    case "!":
      return false;
    case "=":
    case "in":
      return values.includes(value);
    case "!=":
    case "notin":
      return !values.includes(value);
    case ">":
      return INTEGER.test(value) && Number(value) > Number(values[0]);
    case "<":
      return INTEGER.test(value) && Number(value) < Number(values[0]);
  }
}

/** Splits on the commas outside parentheses. */
function splitTerms(text: string): string[] {
  const terms = [""];
  let inSet = false;
  for (const character of text) {
    if (character === "(" || character === ")") inSet = character === "(";
    if (character === "," && !inSet) terms.push("");
    else terms[terms.length - 1] += character;
  }
  return terms.map((term) => term.trim()).filter(Boolean);
}

function parseTerm(term: string): Requirement | undefined {
  if (term.startsWith("!")) return { key: term.slice(1).trim(), operator: "!", values: [] };
  const key = /^[^\s=!<>(]*/.exec(term)?.[0] ?? "";
  const rest = term.slice(key.length).trim();
  if (rest === "") return { key, operator: "exists", values: [] };

  const [, word, set] = /^(in|notin)\s*\((.*)\)$/s.exec(rest) ?? [];
  if (set?.trim()) {
    return {
      key,
      operator: word === "in" ? "in" : "notin",
      values: set.split(",").map((value) => value.trim()),
    };
  }
  const sign = (["==", "!=", "=", ">", "<"] as const).find((candidate) => rest.startsWith(candidate));
  return sign && { key, operator: sign === "==" ? "=" : sign, values: [rest.slice(sign.length).trim()] };
}

function isValid({ key, operator, values }: Requirement): boolean {
  const slash = key.indexOf("/");
  const prefix = slash < 0 ? [] : key.slice(0, slash).split(".");
  const isKey =
    slash <= 253 && prefix.every((label) => DNS_LABEL.test(label)) && NAME.test(key.slice(slash + 1));
  const isNumeric = operator === ">" || operator === "<";
  return (
    isKey && values.every((value) => (isNumeric ? INTEGER.test(value) : value === "" || NAME.test(value)))
  );
}
