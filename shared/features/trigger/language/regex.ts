import type { WorkBudget } from "../../../util/interpreter/budget";
import { ParseError } from "../../../util/interpreter/errors";
import { compilePattern } from "../../../util/pattern";

/** Whether the pattern occurs anywhere in the text. */
export type Regex = (text: string, budget: WorkBudget) => boolean;

const STEPS_PER_INSTRUCTION = 10;

export function parseRegex(source: string, budget: WorkBudget): Regex {
  const compiled = compilePattern(source);
  if ("problem" in compiled) throw new ParseError(compiled.problem);
  const { pattern } = compiled;
  budget.spend(pattern.size * STEPS_PER_INSTRUCTION);
  return (text, budget) => {
    // At worst, every instruction runs for every character.
    budget.spendOnText(text.length * pattern.size);
    return pattern.test(text);
  };
}
