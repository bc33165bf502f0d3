import { isScalar, type Pair, parseDocument } from "yaml";
import { rangeOf } from "./manifest";
import type { Source, Span } from "./source";
import { resemblesOurs } from "./spelling";
import { keyOf, YAML_OPTIONS } from "./yaml-tree";

/** A key that is or resembles one of ours, where it is written. */
export interface Entry {
  key: string;
  /** Without its quotes. */
  span: Span;
  /** A plain value that a scan of lines found. What the parser found is in its manifest. */
  scanned?: { value: unknown; span: Span };
  /** The text here must not be edited. */
  frozen?: boolean;
}

/** Helm, Argo CD and Kustomize take YAML as text under these keys. */
const EMBEDDING_KEY = /^(?:patch|values|valuesContent|values\.ya?ml)$/;
const KEY_ON_LINE = /(?<=^|[\s{,])(["']?)([\w./-]{1,100})\1:(?=\s|$)/g;
const MAX_LINE_LENGTH = 2000;

export function entriesOf(pairs: readonly Pair[], source: Source): Entry[] {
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
export function scanLines(source: Source, start: number, end: number): Entry[] {
  const entries: Entry[] = [];
  let offset = start;
  let inComment = false;
  for (const line of source.text.slice(start, end).split("\n")) {
    inComment ||= /\{\{-? ?\/\*/.test(line);
    if (!inComment && line.length <= MAX_LINE_LENGTH && resemblesOurs(line)) {
      entries.push(...scanLine(source, line.replace(/(?:^|\s)#.*/s, "").trimEnd(), offset));
    }
    inComment &&= !line.includes("*/");
    offset += line.length + 1;
  }
  return entries;
}

function scanLine(source: Source, line: string, offset: number): Entry[] {
  return [...line.matchAll(KEY_ON_LINE)].flatMap(({ 0: whole, 1: quote = "", 2: key = "", index }) => {
    if (!resemblesOurs(key)) return [];
    const start = offset + index + quote.length;
    const text = line.slice(index + whole.length).trimStart();
    const value = line.slice(0, index).trim() === "" ? plainValue(text) : undefined;
    const span = source.span(offset + line.length - text.length, offset + line.length);
    return {
      key,
      span: source.span(start, start + key.length),
      scanned: value === undefined ? undefined : { value, span },
    };
  });
}

function plainValue(text: string): unknown {
  if (!/^["'\w]/.test(text) || /\{[{%]/.test(text)) return undefined;
  const { contents, errors } = parseDocument(text, YAML_OPTIONS);
  return errors.length === 0 && isScalar(contents) ? contents.value : undefined;
}
