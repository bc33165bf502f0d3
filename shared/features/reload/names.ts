import { compilePattern, type Pattern } from "../../util/pattern";
import { truncate } from "../../util/text";

/** The entries of a `reload` key, compiled. */
export interface NameMatcher {
  /** Entries that can match one name only, and so need no search. */
  literals: readonly string[];
  patterns: readonly Pattern[];
  /** Why entries are skipped. */
  problems: readonly string[];
}

const MAX_PATTERNS = 200;
const MAX_CHARACTERS = 16_384;
/** A counted repeat makes a short pattern large, and so slow to compile and to match. */
const MAX_WITH_REPEATS = 10;

/** As in Reloader, no group is put around an entry: `a|b` matches `a-x` and `x-b`. */
export function compileNames(entries: readonly string[]): NameMatcher {
  const isLiteral = (entry: string): boolean => /^[\w-]+$/.test(entry);
  const patterns: Pattern[] = [];
  const problems: string[] = [];
  let [characters, withRepeats] = [0, 0];
  for (const [index, entry] of entries.filter((each) => !isLiteral(each)).entries()) {
    characters += entry.length;
    withRepeats += Number(entry.includes("{"));
    if (index >= MAX_PATTERNS || characters > MAX_CHARACTERS || withRepeats > MAX_WITH_REPEATS) {
      const limits = `${MAX_PATTERNS} patterns, ${MAX_WITH_REPEATS} of them with {n}, and ${MAX_CHARACTERS} characters`;
      problems.push(`${quote(entry)} and the patterns after it are past the limits of ${limits}`);
      break;
    }
    const compiled = compilePattern(`^${entry}$`);
    if ("pattern" in compiled) patterns.push(compiled.pattern);
    else problems.push(`${quote(entry)} is not a valid pattern (${truncate(compiled.problem, 200)})`);
  }
  return { literals: entries.filter(isLiteral), patterns, problems };
}

export function matchesName({ literals, patterns }: NameMatcher, name: string): boolean {
  return literals.includes(name) || patterns.some((pattern) => pattern.test(name));
}

function quote(entry: string): string {
  return JSON.stringify(truncate(entry, 100));
}
