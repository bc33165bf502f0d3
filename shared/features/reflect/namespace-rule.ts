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
  matchesPattern(name: string): boolean;
  /** About how many steps `matchesPattern` can take. */
  steps: number;
}

export interface LabelledNamespace {
  name: string;
  /** Undefined if the agent cannot see them. */
  labels: StringMap | undefined;
}

/** `unknown` is for a selector on a namespace whose labels cannot be seen. */
export type NamespaceMatch = "yes" | "no" | "unknown";

// The limits for all the patterns of one list together. Plain names do not count.
const MAX_STATES = 5000;
const MAX_STEPS = 100_000;

export function parseNameList(text: string): { names: NameList } | { problem: string } {
  const entries = splitList(text);
  const plain = new Set(entries.filter((entry) => /^[a-z0-9-]+$/.test(entry)));
  const sources = entries.filter((entry) => !plain.has(entry));
  const checked = compileAll(sources);
  if ("problem" in checked) return checked;
  return { names: { plain, matchesPattern: matcherOf(sources), steps: checked.steps } };
}

/** Compiles at the first match, so that a source that is over its namespace's limit takes no memory. */
function matcherOf(sources: readonly string[]): (name: string) => boolean {
  let compiled: ReturnType<typeof compileAll> | undefined;
  return (name) => {
    compiled ??= compileAll(sources);
    return "patterns" in compiled && compiled.patterns.some((pattern) => pattern.matches(name));
  };
}

function compileAll(
  sources: readonly string[],
): { patterns: NamePattern[]; steps: number } | { problem: string } {
  const patterns: NamePattern[] = [];
  let [states, steps] = [0, 0];
  for (const source of sources) {
    const quoted = JSON.stringify(truncate(source, 100));
    const pattern = compileNamePattern(source, MAX_STATES - states);
    if ("problem" in pattern) {
      const advice = source.startsWith("*") ? "; write .* for any text" : "";
      return { problem: `${quoted} is not a usable regular expression (${pattern.problem})${advice}` };
    }
    // A pattern without states, such as `a{0}`, still has to be parsed.
    states += Math.max(pattern.size, Math.ceil(source.length / 10));
    steps += pattern.steps;
    if (steps > MAX_STEPS || states > MAX_STATES)
      return {
        problem: `${quoted} makes the list too complex to match quickly; use fewer repeats, or plain names`,
      };
    patterns.push(pattern);
  }
  return { patterns, steps };
}

/** About how many steps `matchNamespace` can take. */
export function stepsOfRule({ names, selector = [] }: NamespaceRule = {}): number {
  return selector.reduce((sum, { values }) => sum + 1 + values.length, names?.steps ?? 0);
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
  if (names?.plain.has(name) || names?.matchesPattern(name)) return "yes";
  if (!selector) return "no";
  if (!labels) return "unknown";
  return matchesSelector(selector, labels) ? "yes" : "no";
}
