import { isScalar, type Pair, parseDocument } from "yaml";
import { rangeOf } from "./manifest";
import type { SourceText, TextSpan } from "./source-text";
import { resemblesOurs } from "./spelling";
import { keyOf, YAML_OPTIONS } from "./yaml-tree";

/** One place in a file that has one of our annotation keys, or a possible misspelling of one. */
export interface KeyOccurrence {
  key: string;
  /** The key itself, without its quotes. */
  span: TextSpan;
  /** Set only for a key that `scanLines` found. A parsed key has its value in the manifest. */
  scannedValue?: { value: unknown; span: TextSpan };
  /** True in a file that a quick fix must not edit. */
  isReadOnly?: boolean;
}

/** Helm, Argo CD and Kustomize take YAML as text under these keys. */
const EMBEDDING_KEY = /^(?:patch|values|valuesContent|values\.ya?ml)$/;
const KEY_ON_LINE = /(?<=^|[\s{,])(["']?)([\w./-]{1,100})\1:(?=\s|$)/g;
const MAX_LINE_LENGTH = 2000;

export function keysInPairs(pairs: readonly Pair[], source: SourceText): KeyOccurrence[] {
  return pairs.flatMap((pair) => {
    const key = keyOf(pair) ?? "";
    if (EMBEDDING_KEY.test(key) && isScalar(pair.value) && pair.value.type === "BLOCK_LITERAL") {
      return scanLines(source, ...rangeOf(pair.value));
    }
    if (!resemblesOurs(key)) return [];
    const [start, end] = rangeOf(pair.key);
    const quote = /["']/.test(source.text.charAt(start)) ? 1 : 0;
    return { key, span: source.span(start + quote, end - quote) };
  });
}

/** Finds keys in text that is not YAML yet, such as a chart's template. Nothing is rendered. */
export function scanLines(source: SourceText, start: number, end: number): KeyOccurrence[] {
  const occurrences: KeyOccurrence[] = [];
  let offset = start;
  let inComment = false;
  for (const line of source.text.slice(start, end).split("\n")) {
    inComment ||= /\{\{-? ?\/\*/.test(line);
    if (!inComment && line.length <= MAX_LINE_LENGTH && resemblesOurs(line)) {
      occurrences.push(...scanLine(source, line.replace(/(?:^|\s)#.*/s, "").trimEnd(), offset));
    }
    inComment &&= !line.includes("*/");
    offset += line.length + 1;
  }
  return occurrences;
}

function scanLine(source: SourceText, line: string, offset: number): KeyOccurrence[] {
  return [...line.matchAll(KEY_ON_LINE)].flatMap(({ 0: whole, 1: quote = "", 2: key = "", index }) => {
    if (!resemblesOurs(key)) return [];
    const start = offset + index + quote.length;
    const text = line.slice(index + whole.length).trimStart();
    const value = line.slice(0, index).trim() === "" ? plainValue(text) : undefined;
    const span = source.span(offset + line.length - text.length, offset + line.length);
    return {
      key,
      span: source.span(start, start + key.length),
      scannedValue: value === undefined ? undefined : { value, span },
    };
  });
}

function plainValue(text: string): unknown {
  if (!/^["'\w]/.test(text) || /\{[{%]/.test(text)) return undefined;
  const { contents, errors } = parseDocument(text, YAML_OPTIONS);
  return errors.length === 0 && isScalar(contents) ? contents.value : undefined;
}
