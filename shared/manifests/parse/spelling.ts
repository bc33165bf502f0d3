import { distance } from "fastest-levenshtein";
import { helpFor, USER_ANNOTATIONS } from "../../features/annotation-help";
import { UNDRIFT_PREFIX } from "../../features/common/annotations";
import type { Lint } from "../../features/common/lint";
import { ANNOTATION_DOMAINS, knownDomainOf } from "../../features/domains";

export interface Misspelling extends Omit<Lint, "path"> {
  /** The key that was meant. Absent unless there is exactly one candidate. */
  meant?: string;
}

/** The largest edit distance at which a key is suggested. Two swapped letters count as two edits. */
const MAX_EDITS = { inOurDomain: 3, elsewhere: 2 };

/** The two telling words of each other tool's domain, such as `reloader` and `stakater`. */
const TOOL_DOMAINS = ANNOTATION_DOMAINS.filter((domain) => domain !== UNDRIFT_PREFIX).map((domain) => {
  const labels = domain.split(".");
  return { tool: labels[0], vendor: labels.at(-2) };
});
const HAS_BOTH_WORDS = new RegExp(TOOL_DOMAINS.map(({ tool, vendor }) => `${tool}.*${vendor}`).join("|"));

/** The first letters of the names under `undrift.dev/`. They find a key in which `undrift` is misspelled. */
const INITIALS = USER_ANNOTATIONS.flatMap(({ key }) =>
  key.startsWith(UNDRIFT_PREFIX) ? key.charAt(UNDRIFT_PREFIX.length) : [],
).join("");
const HAS_ONE_WORD = new RegExp(
  [
    ...TOOL_DOMAINS.map(({ tool, vendor }) => `${tool}\\.|${vendor?.slice(1)}`),
    `undrif|\\.dev/[${INITIALS}]`,
  ].join("|"),
  "i",
);

/**
 * A quick test for text that may hold one of our keys. It still passes if one half of the domain is misspelled,
 * or a letter has changed places with the dot between the halves.
 */
export function resemblesOurs(text: string): boolean {
  return HAS_ONE_WORD.test(text);
}

export function checkSpelling(key: string): Misspelling | undefined {
  // A policy's `+(key)` and a field manager's `f:key` are not annotations.
  if (!/^[\w.-]{1,80}[./][\w.-]{1,63}$/.test(key) || !resemblesOurs(key) || helpFor(key)) return undefined;
  const code = "UnknownAnnotation";
  const candidates = candidatesFor(key.toLowerCase());
  if (candidates.length > 0) {
    const message = `${key} is never read. Did you mean ${candidates.join(" or ")}?`;
    return { severity: "warning", code, message, meant: candidates.length === 1 ? candidates[0] : undefined };
  }
  // This is only a hint, because one of Reloader's flags may have renamed a key to this.
  return knownDomainOf(key)
    ? { severity: "hint", code, message: `Undrift does not know ${key}.` }
    : undefined;
}

/** The known keys that are nearest in spelling, or else those with the same name after the slash. */
function candidatesFor(key: string): string[] {
  const known = USER_ANNOTATIONS.map((help) => help.key);
  const isOurDomain =
    knownDomainOf(key) !== undefined || HAS_BOTH_WORDS.test(key) || /^undrift[./]/.test(key);
  const edits = known.map((other) => distance(key, other));
  const fewest = Math.min(...edits);
  if (fewest <= (isOurDomain ? MAX_EDITS.inOurDomain : MAX_EDITS.elsewhere))
    return known.filter((_, index) => edits[index] === fewest);
  const name = key.slice(Math.max(0, key.indexOf("/")));
  // An exclude key has the same name as a reload key, and the opposite effect.
  return isOurDomain ? known.filter((other) => other.endsWith(name) && !other.includes(".exclude.")) : [];
}
