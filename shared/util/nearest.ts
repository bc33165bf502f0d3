import { distance } from "fastest-levenshtein";

const MAX_LENGTH = 100;

/** The one candidate that a word is a likely slip for, in any letter case. Undefined if there are none, or several. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  if (word.length > MAX_LENGTH) return undefined;
  // Two swapped letters count as two edits.
  const maxEdits = Math.min(2, Math.floor(word.length / 2));
  const near = [...new Set(candidates)]
    .filter(({ length }) => Math.abs(length - word.length) <= maxEdits)
    .map((candidate) => ({ candidate, edits: distance(word.toLowerCase(), candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= maxEdits);
  const [best, second] = near.sort((a, b) => a.edits - b.edits);
  return best?.edits === second?.edits ? undefined : best?.candidate;
}
