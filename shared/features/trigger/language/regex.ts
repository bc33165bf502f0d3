import { SyntaxFault } from "../../../util/interpreter/errors";
import type { Fuel } from "../../../util/interpreter/fuel";
import { compilePattern } from "../../../util/pattern";

/** Whether the pattern occurs anywhere in the text. */
export type Regex = (text: string, fuel: Fuel) => boolean;

const STEPS_PER_INSTRUCTION = 10;

export function parseRegex(source: string, fuelToCompile: Fuel): Regex {
  const compiled = compilePattern(source);
  if ("problem" in compiled) throw new SyntaxFault(compiled.problem);
  const { pattern } = compiled;
  fuelToCompile.burn(pattern.size * STEPS_PER_INSTRUCTION);
  return (text, fuel) => {
    // At worst, every instruction runs for every character.
    fuel.burnText(text.length * pattern.size);
    return pattern.test(text);
  };
}
