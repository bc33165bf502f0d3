import { splitList, truncate } from "../../util/text";
import type { Lint } from "./lint";

/** Whether an entry has a star after a letter, a digit or a dash, and no other regular expression syntax. */
function isGlob(entry: string): boolean {
  return /^[a-z0-9.*-]+$/.test(entry) && /[a-z0-9-]\*/.test(entry);
}

function asPattern(entry: string): string {
  return isGlob(entry) ? entry.replace(/(?<!\.)\*/g, ".*") : entry;
}

/** Whether an entry is plain text that no object's name can equal, such as `shop/db` or `a b`. */
function isNoName(entry: string): boolean {
  return /^[\w\s/:;.-]+$/.test(entry) && /[^a-z0-9.-]|^-|-$/.test(entry);
}

/** Checks a list of regular expressions for names. A shell's `team-*` does not match `team-a` there. */
export function lintNameList(key: string, value: string): Omit<Lint, "path"> | undefined {
  const entries = splitList(value);
  const glob = entries.find(isGlob);
  if (!glob) {
    const entry = entries.find(isNoName);
    if (!entry) return undefined;
    const message = `No name can be ${JSON.stringify(truncate(entry, 100))}. Write names alone, in lower case, with commas between them.`;
    return { severity: "warning", code: "NeverMatches", message };
  }
  const [written, meant] = [glob, asPattern(glob)].map((text) => truncate(text, 100));
  return {
    severity: "warning",
    code: "GlobAsPattern",
    message: `${written} is a regular expression, in which * repeats one character. Write ${meant} to match any text there.`,
    fix: { key, value: entries.map(asPattern).join(",") },
  };
}
