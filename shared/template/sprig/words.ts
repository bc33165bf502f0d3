import { asBytes, asInteger, asString, type FunctionTable, fixed, onStrings } from "../runtime/arguments";
import { joinBounded } from "../runtime/format";

/** Separators, punctuation or a word. Digits stay with the word before them, unless small letters follow. */
const PART =
  /([-_\s]+)|(\p{P}+)|\p{N}[\p{N}\p{Ll}]*|(?:\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|[^\s\p{P}\p{N}\p{Lu}\p{Ll}]+)(?:\p{N}+(?![\p{N}\p{Ll}]))?/gu;

export const WORD_FUNCTIONS: FunctionTable = {
  abbrev: fixed((width, text) => abbreviate(asBytes(text), 0, asInteger(width))),
  abbrevboth: fixed((left, width, text) =>
    asInteger(left) > 0 && asInteger(width) < 7
      ? asString(text)
      : abbreviate(asBytes(text), asInteger(left), asInteger(width)),
  ),
  camelcase: onStrings(camelCase),
  initials: onStrings((text) => text.match(/(?<!\S)\S/gu)?.join("") ?? ""),
  kebabcase: onStrings((text) => separateWords(text, "-")),
  lower: onStrings((text) => text.toLowerCase()),
  snakecase: onStrings((text) => separateWords(text, "_")),
  swapcase: onStrings((text) =>
    text.replace(/(\p{Lu}+)|\p{Ll}+/gu, (run, isUpper) => (isUpper ? run.toLowerCase() : upper(run))),
  ),
  title: onStrings((text) => text.replace(/(?<![\p{L}\p{M}\d_])\p{Ll}/gu, upper)),
  untitle: onStrings((text) => text.replace(/(?<!\S)\S/gu, (letter) => letter.toLowerCase())),
  upper: onStrings(upper),
  wrap: fixed((width, text) => wrap(asBytes(text), asInteger(width), "\n", false)),
  wrapWith: fixed((width, newline, text) =>
    wrap(asBytes(text), asInteger(width), asString(newline) || "\n", true),
  ),
};

/** Go leaves a letter alone if its capital is several letters, as with the German sharp s. */
function upper(text: string): string {
  const whole = text.toUpperCase();
  if (whole.length === text.length) return whole;
  return Array.from(text, (one) => (one.toUpperCase().length > one.length ? one : one.toUpperCase())).join(
    "",
  );
}

function camelCase(text: string): string {
  const start = text.search(/[^-_\s]/);
  // Sprig repeats the last character of a text that has only separators.
  if (start < 0) return text + text.slice(-1);
  const words = text
    .slice(start)
    .replace(
      /[-_\s]?(\p{Lu}+|[^-_\s])([^-_\s]*)/gu,
      (_, [first = "", ...capitals]: string, rest: string) =>
        upper(first) + capitals.join("").toLowerCase() + rest,
    );
  return text.slice(0, start) + words;
}

function separateWords(text: string, separator: string): string {
  let isAfterWord = false;
  return text.replace(PART, (part, separators?: string, punctuation?: string) => {
    const prefix = isAfterWord ? separator : "";
    isAfterWord = !separators && !punctuation;
    if (separators) return separator.repeat(part.length);
    return punctuation ?? prefix + part.toLowerCase();
  });
}

/** Keeps `width` bytes, dots included, among which is the one at `offset`. */
function abbreviate(text: Buffer, offset: number, width: number): string {
  if (width < 4 || text.length <= width) return String(text);
  const kept = width - 3;
  const start = Math.min(offset, text.length - kept);
  if (start <= 4) return `${text.subarray(0, kept)}...`;
  return `...${abbreviate(text.subarray(start), 0, kept)}`;
}

function wrap(text: Buffer, wanted: number, newline: string, breaksWords: boolean): string {
  const width = Math.max(1, wanted);
  const lines: string[] = [];
  let start = 0;
  while (text.length - start > width) {
    if (text[start] === 0x20) {
      start++;
      continue;
    }
    const space = text.subarray(start, start + width + 1).lastIndexOf(" ");
    const end = space >= 0 ? start + space : breaksWords ? start + width : text.indexOf(" ", start + width);
    if (end < 0) break;
    lines.push(text.toString("utf8", start, end));
    start = text[end] === 0x20 ? end + 1 : end;
  }
  return joinBounded([...lines, text.toString("utf8", start)], (line) => line, newline);
}
