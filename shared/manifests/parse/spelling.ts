import type { Lint } from "../../features/common/lint";
import { ANNOTATIONS, helpFor } from "../../features/index";
import { familyOf } from "./families";

export interface Misspelling extends Omit<Lint, "path"> {
  /** Absent unless one key is clearly meant. */
  meant?: string;
}

const MAX_SLIPS = 3;

/** A quick test, which a slip in either half of a domain still passes. */
export function resemblesOurs(text: string): boolean {
  return /stakater|emberstack|reloader\.|reflector\.|undrift|\.dev\/r/i.test(text);
}

export function checkSpelling(key: string): Misspelling | undefined {
  // A policy's `+(key)` and a field manager's `f:key` are not annotations.
  if (!/^[\w.-]{1,80}\/[\w.-]{1,63}$/.test(key) || !resemblesOurs(key) || helpFor(key)) return undefined;
  const code = "UnknownAnnotation";
  const candidates = candidatesFor(key.toLowerCase());
  if (candidates.length > 0) {
    const message = `${key} is never read. Did you mean ${candidates.join(" or ")}?`;
    return { severity: "warning", code, message, meant: candidates.length === 1 ? candidates[0] : undefined };
  }
  // One of Reloader's flags may have renamed a key to this.
  return familyOf(key) && { severity: "hint", code, message: `Undrift does not know ${key}.` };
}

function candidatesFor(key: string): string[] {
  const known = ANNOTATIONS.filter(({ example }) => example !== undefined).map((help) => help.key);
  const isOurDomain = familyOf(key) !== undefined || /reloader.*stakater|reflector.*emberstack/.test(key);
  const slips = known.map((other) => editDistance(key, other));
  const fewest = Math.min(...slips);
  if (fewest <= (isOurDomain ? MAX_SLIPS : MAX_SLIPS - 1))
    return known.filter((_, at) => slips[at] === fewest);
  const name = key.slice(key.indexOf("/"));
  return isOurDomain ? known.filter((other) => other.endsWith(name) && !other.includes(".exclude.")) : [];
}

function editDistance(a: string, b: string): number {
  if (Math.abs(a.length - b.length) > MAX_SLIPS) return Number.POSITIVE_INFINITY;
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (const [line, letter] of [...a].entries()) {
    const row = [line + 1];
    for (let column = 0; column < b.length; column++) {
      const replaced = (above[column] ?? 0) + (letter === b[column] ? 0 : 1);
      row.push(Math.min(replaced, (above[column + 1] ?? 0) + 1, (row[column] ?? 0) + 1));
    }
    above = row;
  }
  return above[b.length] ?? 0;
}
