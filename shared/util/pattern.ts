import { RE2JS } from "re2js";
import { messageOf } from "./text";

const MAX_PATTERN_LENGTH = 4096;
/** Matching takes time in proportion to this, and counted repeats can make a short pattern large. */
const MAX_PROGRAM_SIZE = 20_000;

export interface Pattern {
  /** Matching takes at most this many steps for each character. */
  size: number;
  /** Whether it matches anywhere in the text, as Go's `MatchString` does. */
  test(text: string): boolean;
}

/** Compiles a user's pattern as Go does. Matching takes linear time, whatever the pattern. */
export function compilePattern(source: string): { pattern: Pattern } | { problem: string } {
  if (source.length > MAX_PATTERN_LENGTH)
    return { problem: `it is longer than ${MAX_PATTERN_LENGTH} characters` };
  try {
    const compiled = RE2JS.compile(source);
    if (compiled.programSize() > MAX_PROGRAM_SIZE) return { problem: "it repeats too much" };
    return { pattern: { size: compiled.programSize(), test: (text) => compiled.test(text) } };
  } catch (error) {
    return { problem: messageOf(error).replace(/^error parsing regexp: /, "") };
  }
}
