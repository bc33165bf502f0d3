import { RE2JS } from "re2js";
import { messageOf } from "./text";

const MAX_PATTERN_LENGTH = 4096;
/** Matching takes time in proportion to this, and counted repeats can make a short pattern large. */
const MAX_PROGRAM_SIZE = 20_000;
/** Compiling a class such as `\pL` takes as long as this many instructions. */
const UNICODE_CLASS_SIZE = 100;
/** To ignore case, the compiler visits each character of a range. This many take as long as one instruction. */
const FOLDED_PER_INSTRUCTION = 10;

/** Quoted text, an escape, a class, a counted repeat, flags or one character. */
const TOKEN =
  /\\Q.*?(?:\\E|$)|\\[pPx]\{\w*\}|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]?|\{\d+(?:,\d*)?\}|\(\?[a-zA-Z-]*\)|./gsu;

export interface Pattern {
  /** Matching takes at most this many steps for each character. */
  size: number;
  /** Whether it matches anywhere in the text, as Go's `MatchString` does. */
  test(text: string): boolean;
  /** Returns a function that gives the next match in the text each time it is called. */
  search(text: string): () => PatternMatch | undefined;
}

export interface PatternMatch {
  start: number;
  end: number;
  text: string;
  /** The text of a group, by its number or name. It is empty if there is none. */
  group(name: string): string;
}

/**
 * Compiles a user's pattern as Go does. Matching takes linear time, whatever the pattern. One that would be
 * larger than `maxSize` is refused before it is compiled.
 */
export function compilePattern(
  source: string,
  maxSize = MAX_PROGRAM_SIZE,
): { pattern: Pattern } | { problem: string } {
  if (source.length > MAX_PATTERN_LENGTH)
    return { problem: `it is longer than ${MAX_PATTERN_LENGTH} characters` };
  if (estimateSize(source) > maxSize) return { problem: "it repeats too much" };
  try {
    const size = RE2JS.compile(source).programSize();
    // The program is kept only once it is used, so a pattern that is refused later takes no memory.
    let program: RE2JS | undefined;
    const test = (text: string): boolean => {
      program ??= RE2JS.compile(source);
      // The library's own `test` builds an automaton, which can grow to 8 MiB for a short pattern.
      return program.matcher(text).find();
    };
    return { pattern: { size, test, search: (text) => search(RE2JS.compile(source), text) } };
  } catch (error) {
    return { problem: messageOf(error).replace(/^error parsing regexp: /, "") };
  }
}

function search(program: RE2JS, text: string): () => PatternMatch | undefined {
  const matcher = program.matcher(text);
  const numbers = new Map(Object.entries(program.namedGroups()));
  return () => {
    if (!matcher.find()) return undefined;
    const groups = Array.from({ length: program.groupCount() + 1 }, (_, index) => matcher.group(index) ?? "");
    return {
      start: matcher.start(),
      end: matcher.end(),
      text: groups[0] ?? "",
      group: (name) => groups[Number(/^\d+$/.test(name) ? name : numbers.get(name))] ?? "",
    };
  };
}

/** About how many instructions the pattern would compile to. It takes one pass over the text. */
export function estimateSize(source: string): number {
  const ignoresCase = /\(\?[a-zA-Z]*i/.test(source);
  const enclosing: number[] = [];
  let [size, last, classes] = [0, 0, 0];
  for (const [token] of source.matchAll(TOKEN)) {
    const [, min, comma, max] = /^\{(\d+)(,?)(\d*)\}$/.exec(token) ?? [];
    if (token === "(") {
      enclosing.push(size);
      [size, last] = [0, 0];
    } else if (token === ")") {
      last = size + 2;
      size = (enclosing.pop() ?? 0) + last;
    } else if (min) {
      // Each optional copy needs a branch too.
      const copies = Math.max(1, Number(min), Number(max));
      const repeated = Math.min(copies * (last + (comma ? 1 : 0)), Number.MAX_SAFE_INTEGER);
      size += repeated - last;
      last = repeated;
    } else if (/^(?:[*+?]|\(\?.*|\\Q\\E)$/.test(token)) {
      // A repeat after one of these still applies to what came before.
      size += 1;
      last += 1;
    } else {
      last = token.startsWith("\\Q") ? token.length : 1;
      size += last;
      classes += classSize(token, ignoresCase);
    }
  }
  return enclosing.reduce((sum, part) => sum + part, size + classes);
}

/** What a class costs to compile. The copies of a repeat share it. */
function classSize(token: string, ignoresCase: boolean): number {
  const named = (token.match(/\\[pP]/g)?.length ?? 0) * UNICODE_CLASS_SIZE;
  if (!ignoresCase || !token.startsWith("[")) return named;
  let folded = 0;
  for (const [, hex, character] of token.matchAll(/-(?:\\x\{(\w+)\}|([^\0-\x7f]))/gu))
    folded += (hex ? Number.parseInt(hex, 16) : character?.codePointAt(0)) || 0;
  return named + Math.floor(folded / FOLDED_PER_INSTRUCTION);
}
