import { splitList, truncate } from "../../util/text";
import type { Lint } from "./lint";

/** Whether an entry has a star after a letter, a digit or a dash, and no other regular expression syntax. */
function isGlob(entry: string): boolean {
  return /^[a-z0-9.*-]+$/.test(entry) && /[a-z0-9-]\*/.test(entry);
}

function asPattern(entry: string): string {
  return isGlob(entry) ? entry.replace(/(?<!\.)\*/g, ".*") : entry;
}

/** Finds a shell's `team-*` in a list of regular expressions, where it does not match `team-a`. */
export function lintGlob(key: string, value: string): Omit<Lint, "path"> | undefined {
  const entries = splitList(value);
  const glob = entries.find(isGlob);
  if (!glob) return undefined;
  const [written, meant] = [glob, asPattern(glob)].map((text) => truncate(text, 100));
  return {
    severity: "warning",
    code: "GlobAsPattern",
    message: `${written} is a regular expression, in which * repeats one character. Write ${meant} to match any text there.`,
    fix: { key, value: entries.map(asPattern).join(",") },
  };
}
