import { matchesGlob } from "../../shared/util/glob";

/** One entry of `undrift.contexts`. */
export interface PathRule {
  pattern: string;
  context: string;
}

/** A value that is no name still claims its files, so that a slip never hands them to another cluster. */
export function readRules(setting: unknown): PathRule[] {
  const entries = typeof setting === "object" && setting ? Object.entries(setting) : [];
  return entries.map(([pattern, value]) => ({
    pattern,
    context: (typeof value === "string" && value.trim()) || JSON.stringify(value),
  }));
}

/**
 * A pattern that fits a folder covers all that is in it. The one that fits nearest to the file wins, and
 * then the one that spells out the most. `path` starts at the workspace folder.
 */
export function ruleFor(rules: readonly PathRule[], path: string): PathRule | undefined {
  const names = segmentsOf(path);
  const fits = rules.flatMap((rule) => {
    const depth = deepestFit(segmentsOf(rule.pattern.replace(/(?:(?:^|[/\\])\*\*)+[/\\]?$/, "")), names);
    return depth < 0 ? [] : { rule, depth, letters: segmentsOf(rule.pattern).join("").replace(/[*?]/g, "") };
  });
  return fits.sort((a, b) => b.depth - a.depth || b.letters.length - a.letters.length)[0]?.rule;
}

function segmentsOf(path: string): string[] {
  return path.split(/[/\\]/).filter((name) => name !== "" && name !== ".");
}

/** The most leading names that the globs fit, or -1. */
function deepestFit(globs: readonly string[], names: readonly string[]): number {
  let fitsUpTo = [true, ...names.map(() => false)];
  for (const glob of globs) {
    const before = fitsUpTo;
    fitsUpTo = before.map((_, end) =>
      glob === "**"
        ? before.slice(0, end + 1).includes(true)
        : before[end - 1] === true && fitsName(glob, names[end - 1] ?? ""),
    );
  }
  return fitsUpTo.lastIndexOf(true);
}

function fitsName(glob: string, name: string): boolean {
  const group = /\{([^{},]*,[^{}]*)\}/.exec(glob);
  if (!group) return matchesGlob(glob, name);
  const [head, tail] = [glob.slice(0, group.index), glob.slice(group.index + group[0].length)];
  // A head that fits no start of the name ends the search, so that many groups do not multiply.
  return (
    (head.includes("{") || matchesGlob(`${head}*`, name)) &&
    (group[1] ?? "").split(",").some((choice) => fitsName(head + choice + tail, name))
  );
}
