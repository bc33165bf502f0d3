import { isMap, isScalar, isSeq, parseAllDocuments, parseDocument, type Scalar, type YAMLMap } from "yaml";
import { rangeOf } from "./manifest";
import type { SourceText, TextSpan } from "./source-text";
import { resemblesOurs } from "./spelling";
import { keyOf, YAML_OPTIONS } from "./yaml-tree";

/** One place in a file that has one of our annotation keys, or a possible misspelling of one. */
export interface KeyOccurrence {
  key: string;
  /** The key itself, without its quotes. */
  span: TextSpan;
  /** Absent for a key of the manifest's own mappings, which have the value. */
  scannedValue?: { value: unknown; span: TextSpan };
  /** True in a file that a quick fix must not edit. */
  isReadOnly?: boolean;
  /** Set if the key is the end of a path, in which it has to be escaped. */
  escape?: (key: string) => string;
  /** It is one of Argo CD's Helm parameters, and lacks `forceString`. */
  isTypedByHelm?: boolean;
}

/** Helm, Argo CD, Kustomize, cert-manager and many charts take YAML or JSON as text under these keys. */
const EMBEDDING_KEY =
  /^(?:patch|patchesStrategicMerge|valuesContent|cert-manager\.io\/secret-template)$|^values(?:.*\.ya?ml)?$|annotations$/i;
/** In a list's item, these name what its `value` is for. */
const NAMING_KEYS: readonly unknown[] = ["name", "key", "path"];
/** The last step of a JSON patch's path, and of a path for `helm --set`. */
const PATH_FORMS = [
  {
    end: /\/annotations\/([\w.-]+~1[\w.-]+)$/i,
    read: (text: string) => text.replace("~1", "/"),
    escape: (key: string) => key.replace("/", "~1"),
  },
  {
    end: /(?<!\\)\.((?:[\w-]+\\\.)+[\w-]+\\?\/[\w-]+)$/,
    read: (text: string) => text.replaceAll("\\", ""),
    escape: (key: string) => key.replaceAll(".", "\\."),
  },
];
const KEY_ON_LINE = /(?<=^|[\s{,])(["']?)([\w./-]{1,100})\1:(?=\s|$)/g;
const MAX_LINE_LENGTH = 2000;
/** Text within text, such as annotations in an Application's values in a patch. */
const MAX_EMBEDDING = 3;

/** Where the offsets of parsed nodes are in the file. */
interface Origin {
  source: SourceText;
  offset: number;
  /** Set for text with escapes, in which no offset holds. All its keys get this span. */
  whole?: TextSpan;
  /** How many times over this is YAML held as text. */
  depth: number;
  /** Whether the nodes make up a manifest, whose own rules check the values. */
  isManifest: boolean;
}

/** Finds the keys in a valid document, in each form in which tools hold them. */
export function keysInDocument(root: unknown, source: SourceText): KeyOccurrence[] {
  return [...keysUnder(root, "", { source, offset: 0, depth: 0, isManifest: !isSeq(root) })];
}

function* keysUnder(node: unknown, under: string, origin: Origin): Iterable<KeyOccurrence> {
  if (isScalar(node) && EMBEDDING_KEY.test(under)) yield* keysInText(node, origin);
  for (const item of isSeq(node) ? node.items : []) {
    if (isMap(item)) yield* keysInEntry(item, under, origin);
    yield* keysUnder(item, under, origin);
  }
  for (const pair of isMap(node) ? node.items : []) {
    const found = isScalar(pair.key) && keyIn(pair.key, origin);
    if (found) yield origin.isManifest && !found.escape ? found : withValue(found, pair.value, origin);
    yield* keysUnder(pair.value, keyOf(pair) ?? "", origin);
  }
}

/** `{name: KEY, value: VALUE}`, or an operation of a JSON patch. */
function keysInEntry(entry: YAMLMap, list: string, origin: Origin): KeyOccurrence[] {
  const name = entry.items.find((pair) => NAMING_KEYS.includes(keyOf(pair)))?.value;
  const found = isScalar(name) && entry.has("value") && entry.get("op") !== "test" && keyIn(name, origin);
  if (!found || !(found.escape || /annotations$/i.test(list))) return [];
  const isTypedByHelm = list === "parameters" && entry.get("forceString") !== true;
  return [{ ...withValue(found, entry.get("value", true), origin), isTypedByHelm }];
}

/** The key that a scalar is, or that it ends in. */
function keyIn(node: Scalar, origin: Origin): KeyOccurrence | undefined {
  const text = node.value;
  if (typeof text !== "string" || !resemblesOurs(text)) return undefined;
  const form = text.length > MAX_LINE_LENGTH ? undefined : PATH_FORMS.find(({ end }) => end.test(text));
  const written = form?.end.exec(text)?.[1] ?? text;
  const [start, end] = innerRangeOf(node);
  // Between double quotes, each backslash is written twice.
  const backslashes = node.type === "QUOTE_DOUBLE" ? written.split("\\").length - 1 : 0;
  return {
    key: form?.read(written) ?? text,
    span: spanIn(origin, form ? end - written.length - backslashes : start, end),
    ...(form && { escape: form.escape }),
    ...((origin.whole || backslashes > 0) && { isReadOnly: true }),
  };
}

function withValue(occurrence: KeyOccurrence, node: unknown, origin: Origin): KeyOccurrence {
  if (!isScalar(node) || node.value === null) return occurrence;
  return { ...occurrence, scannedValue: { value: node.value, span: spanIn(origin, ...rangeOf(node)) } };
}

function keysInText(node: Scalar, origin: Origin): KeyOccurrence[] {
  const { value, type } = node;
  if (typeof value !== "string" || origin.depth >= MAX_EMBEDDING || !resemblesOurs(value)) return [];
  const { source, offset } = origin;
  const [from, to] = innerRangeOf(node);
  const isBlock = type === "BLOCK_LITERAL" || type === "BLOCK_FOLDED";
  const [start, end] = [isBlock ? source.endOfLine(offset + from) : offset + from, offset + to];
  const written = source.text.slice(start, end);
  const isVerbatim = !origin.whole && (isBlock || written === value);
  const whole = isVerbatim ? undefined : spanIn(origin, from, to);
  const documents = parseAllDocuments(isVerbatim ? written : value, YAML_OPTIONS);
  if (/\{\{|\{%/.test(value) || documents.some(({ errors }) => errors.length > 0))
    return isVerbatim ? scanLines(source, start, end) : [];
  const inner = { source, offset: start, whole, depth: origin.depth + 1, isManifest: false };
  return documents.flatMap(({ contents }) => [...keysUnder(contents, "", inner)]);
}

/** Without its quotes. */
function innerRangeOf(node: Scalar): [start: number, end: number] {
  const [start, end] = rangeOf(node);
  return node.type?.startsWith("QUOTE") ? [start + 1, end - 1] : [start, end];
}

function spanIn({ source, offset, whole }: Origin, start: number, end: number): TextSpan {
  return whole ?? source.span(offset + start, offset + end);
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
