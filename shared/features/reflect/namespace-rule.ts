import type { StringMap } from "../../kube/objects";
import { matchesSelector, parseSelector, type Selector } from "../../kube/selector";
import { splitList, truncate } from "../../util/text";
import { compileNamePattern, type NamePattern } from "./name-pattern";

/** A list of patterns and a selector. Either one is enough, and with neither, every namespace matches. */
export interface NamespaceRule {
  names?: NameList;
  selector?: Selector;
}

interface NameList {
  plain: ReadonlySet<string>;
  patterns: readonly NamePattern[];
}

export interface LabelledNamespace {
  name: string;
  /** Undefined if the agent cannot see them. */
  labels: StringMap | undefined;
}

/** `unknown` is for a selector on a namespace whose labels cannot be seen. */
export type NamespaceMatch = "yes" | "no" | "unknown";

/** The limit for all the patterns of one list together. Plain names do not count. */
const MAX_STATES = 5000;

export function parseNameList(text: string): { names: NameList } | { problem: string } {
  const plain = new Set<string>();
  const patterns: NamePattern[] = [];
  let statesLeft = MAX_STATES;
  for (const entry of splitList(text)) {
    if (/^[a-z0-9-]+$/.test(entry)) {
      plain.add(entry);
      continue;
    }
    const pattern = compileNamePattern(entry, statesLeft);
    if ("problem" in pattern) {
      const advice = entry.startsWith("*") ? "; write .* for any text" : "";
      const quoted = JSON.stringify(truncate(entry, 100));
      return { problem: `${quoted} is not a usable regular expression (${pattern.problem})${advice}` };
    }
    statesLeft -= pattern.size;
    patterns.push(pattern);
  }
  return { names: { plain, patterns } };
}

/** As Kubernetes reads one, except that Reflector has no `<` or `>`, and the last `k=v` of a key wins. */
export function parseNamespaceSelector(text: string): { selector: Selector } | { problem: string } {
  const parsed = parseSelector(text);
  if ("problem" in parsed) return parsed;
  // A selector of commas alone would otherwise let every namespace in.
  if (parsed.selector.length === 0) return { problem: "it has no terms" };
  if (parsed.selector.some(({ operator }) => operator === "<" || operator === ">")) {
    return { problem: "< and > cannot be used here" };
  }
  const last = new Map(
    parsed.selector.filter(({ operator }) => operator === "=").map((term) => [term.key, term]),
  );
  return { selector: parsed.selector.filter((term) => term.operator !== "=" || last.get(term.key) === term) };
}

export function matchNamespace(
  { names, selector }: NamespaceRule,
  { name, labels }: LabelledNamespace,
): NamespaceMatch {
  if (!names && !selector) return "yes";
  if (names?.plain.has(name) || names?.patterns.some((pattern) => pattern.matches(name))) return "yes";
  if (!selector) return "no";
  if (!labels) return "unknown";
  return matchesSelector(selector, labels) ? "yes" : "no";
}
