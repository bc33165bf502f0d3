import type { WorkBudget } from "../../util/interpreter/budget";
import { EvaluationError } from "../../util/interpreter/errors";
import { compilePattern, estimateSize, type PatternMatch } from "../../util/pattern";
import { asInteger, asString, type FunctionTable, metered, onStrings, orElse } from "../runtime/arguments";
import { checkResultSize, joinBounded, type TemplateValue } from "../runtime/format";

const STEPS_PER_INSTRUCTION = 10;

export const REGEX_FUNCTIONS: FunctionTable = {
  mustRegexMatch: metered((budget, source, text) => findAll(budget, source, text, 1).length > 0),
  regexFind: metered((budget, source, text) => findAll(budget, source, text, 1)[0]?.text ?? ""),
  regexFindAll: metered((budget, source, text, max) =>
    findAll(budget, source, text, asInteger(max)).map((match) => match.text),
  ),
  regexMatch: metered((budget, source, text) => {
    const [pattern, subject] = [asString(source), asString(text)];
    return orElse(() => findAll(budget, pattern, subject, 1).length > 0, false);
  }),
  regexQuoteMeta: onStrings((text) => text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")),
  regexReplaceAll: metered((budget, source, text, template) =>
    replaceAll(budget, source, asString(text), (match) => expand(budget, asString(template), match)),
  ),
  regexReplaceAllLiteral: metered((budget, source, text, replacement) =>
    replaceAll(budget, source, asString(text), () => asString(replacement)),
  ),
  regexSplit: metered((budget, source, text, max) => split(budget, source, asString(text), asInteger(max))),
};

/** A negative `max` sets no limit. */
function findAll(budget: WorkBudget, source: TemplateValue, value: TemplateValue, max = -1): PatternMatch[] {
  const text = asString(value);
  budget.spend(asString(source).length);
  budget.spend(estimateSize(asString(source)) * STEPS_PER_INSTRUCTION);
  const compiled = compilePattern(asString(source));
  // The pattern may come from the event, so the message does not quote it.
  if ("problem" in compiled) throw new EvaluationError("the pattern is not valid", compiled.problem);
  const next = compiled.pattern.search(text);
  const matches: PatternMatch[] = [];
  while (matches.length !== max) {
    const end = matches.at(-1)?.end;
    // At worst, each search runs every instruction for all the rest of the text.
    budget.spendOnText((text.length - (end ?? 0) + 64) * compiled.pattern.size);
    const match = next();
    if (!match) break;
    // Go skips an empty match right after another match.
    if (match.end !== end) matches.push(match);
  }
  return matches;
}

function replaceAll(
  budget: WorkBudget,
  source: TemplateValue,
  text: string,
  replacementFor: (match: PatternMatch) => string,
): string {
  const matches = findAll(budget, source, text);
  const replaced = joinBounded(
    matches,
    (match, index) => text.slice(matches[index - 1]?.end, match.start) + replacementFor(match),
  );
  return replaced + text.slice(matches.at(-1)?.end);
}

/** Fills in `$1`, `${1}`, `$name` and `$$`. */
function expand(budget: WorkBudget, template: string, match: PatternMatch): string {
  budget.spend(template.length / 4);
  let length = 0;
  return template.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    const text = name === undefined ? "$" : match.group(name);
    length += text.length;
    checkResultSize(length);
    return text;
  });
}

function split(budget: WorkBudget, source: TemplateValue, text: string, max: number): string[] {
  if (max === 0) return [];
  if (source !== "" && text === "") return [""];
  const parts: string[] = [];
  let last: PatternMatch | undefined;
  for (const match of findAll(budget, source, text, max)) {
    if (parts.length === max - 1) break;
    if (match.end !== 0) parts.push(text.slice(last?.end, match.start));
    last = match;
  }
  return (last?.start ?? 0) === text.length ? parts : [...parts, text.slice(last?.end)];
}
