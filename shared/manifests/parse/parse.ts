import { type Document, isAlias, parseAllDocuments } from "yaml";
import { messageOf } from "../../util/text";
import { isRecord } from "../../util/values";
import { type Entry, entriesOf, scanLines } from "./annotation-keys";
import { familyOf, mentionsAnnotation } from "./families";
import { isEncrypted, Manifest, type ManifestParts, rangeOf } from "./manifest";
import { isKustomizeFile } from "./shapes";
import { type Source, type Span, sourcesOf } from "./source";
import { resemblesOurs } from "./spelling";
import { keyOf, YAML_OPTIONS, YamlTree } from "./yaml-tree";

export const MAX_FILE_BYTES = 16 * 2 ** 20;

export interface ManifestFile {
  manifests: Manifest[];
  /** Every line that sets one of our annotations, at any depth: in Helm values too. */
  annotations: { key: string; line: number }[];
  /** The same keys, and those that may be misspellings of them. */
  entries: Entry[];
  /** What could not be read, and why. */
  faults: Fault[];
}

export interface Fault {
  span: Span;
  code: "InvalidYaml" | "FileTooLarge";
  message: string;
}

/** One YAML document, apart from where it is in its file. */
interface Syntax {
  document: Document.Parsed;
  /** Absent if it is past the limits. */
  content?: { tree: YamlTree; value: unknown; sound: boolean };
  fault?: { at: number; cause: string };
}

/** What the last parse of a file found, by the text between two `---`. An edit then costs one document's parse. */
export type ParseMemory = Map<string, Syntax[]>;

/** Reads YAML or JSON. It never throws, and a broken document does not hide the others. */
export function parseManifests(
  text: string,
  mostBytes = MAX_FILE_BYTES,
  memory: ParseMemory = new Map(),
): ManifestFile {
  const file: ManifestFile = { manifests: [], annotations: [], entries: [], faults: [] };
  const before = new Map(memory);
  memory.clear();
  if (text.length > mostBytes) return concernsUs(text) ? tooLarge(mostBytes) : file;
  if (!concernsUs(text) && !resemblesOurs(text) && !/^(?:resources|bases):/m.test(text)) return file;

  for (const source of sourcesOf(text)) {
    const documents = before.get(source.text) ?? parseAllDocuments(source.text, YAML_OPTIONS).map(syntaxOf);
    memory.set(source.text, documents);
    for (const [index, syntax] of documents.entries())
      readDocument(syntax, documents[index + 1]?.document.range[0] ?? source.text.length, source, file);
  }
  file.annotations = file.entries
    .filter(({ key }) => familyOf(key) && !key.startsWith("f:"))
    .map(({ key, span }) => ({ key, line: span.start.line }));
  return file;
}

export function tooLarge(mostBytes: number): ManifestFile {
  const start = { line: 0, character: 0 };
  const message = `This file was not checked, because it is larger than ${mostBytes / 2 ** 20} MiB.`;
  return {
    manifests: [],
    annotations: [],
    entries: [],
    faults: [{ span: { start, end: start }, code: "FileTooLarge", message }],
  };
}

function concernsUs(text: string): boolean {
  return (text.includes("apiVersion") && text.includes("kind")) || mentionsAnnotation(text);
}

function syntaxOf(document: Document.Parsed): Syntax {
  const [error] = document.errors;
  const fault = error && { at: error.pos[0], cause: `it is not valid YAML (${error.message})` };
  try {
    const tree = new YamlTree(document.contents);
    const sound = !error && tree.pairs.every((pair) => keyOf(pair) !== undefined || isAlias(pair.key));
    // The tree has enforced limits that also cover merge keys.
    return { document, fault, content: { tree, sound, value: document.toJS({ maxAliasCount: -1 }) } };
  } catch (refusal) {
    return { document, fault: fault ?? { at: rangeOf(document.contents)[0], cause: messageOf(refusal) } };
  }
}

function readDocument(
  { document, content, fault }: Syntax,
  end: number,
  source: Source,
  file: ManifestFile,
): void {
  const [error] = document.errors;
  let entries: Entry[] | undefined;
  const manifests: Manifest[] = [];
  if (content) {
    const { tree, value, sound } = content;
    if (sound) entries = entriesOf(tree.pairs, source);
    // An edit would break the signature of a file that SOPS has encrypted.
    if (isEncrypted(value)) entries = entries?.map((entry) => ({ ...entry, frozen: true }));
    collect({ source, tree, sound }, document.contents, value, manifests);
  }
  entries ??= scanLines(source, document.range[0], end);
  for (const entry of entries) file.entries.push(entry);

  const text = source.text.slice(document.range[0], document.range[2]);
  const keys = entries.filter(({ key }) => familyOf(key));
  const template = keys.length > 0 && asTemplate(manifests, keys, source, document.range[0], end);
  for (const manifest of template ? [template] : manifests) file.manifests.push(manifest);
  if (!fault || !concernsUs(text) || (error && isTemplate(text))) return;
  file.faults.push({
    span: source.span(fault.at, source.endOfLine(fault.at)),
    code: "InvalidYaml",
    message: `This document was not checked, because ${fault.cause}.`,
  });
}

/** A template is not meant to be YAML until it is rendered. */
function isTemplate(text: string): boolean {
  return text.includes("{{") || text.includes("{%");
}

/** A template that names no object yet is still one manifest, of the kind that its text gives. */
function asTemplate(
  parsed: readonly Manifest[],
  keys: Entry[],
  source: Source,
  start: number,
  end: number,
): Manifest | undefined {
  const text = source.text.slice(start, end);
  const kind = /^kind: *["']?(\w+)/m.exec(text)?.[1];
  const [only, second] = parsed;
  if (!kind || second || only?.ref || !text.includes("{{")) return undefined;
  if (only?.sound && !only.writtenRef?.name.includes("{{")) return undefined;
  const parts = only?.sound
    ? only
    : { source, tree: new YamlTree(null), node: null, value: { kind }, sound: false };
  return new Manifest({ ...parts, template: { keys, span: source.span(start, end) } });
}

function collect(
  shared: Omit<ManifestParts, "node" | "value">,
  node: unknown,
  value: unknown,
  manifests: Manifest[],
): void {
  if (!isRecord(value)) return;
  // A chart's values and Kustomize's own file need no kind.
  const isWanted = (): boolean =>
    isKustomizeFile(value) || shared.tree.pairs.some((pair) => familyOf(keyOf(pair) ?? ""));
  if (isRecord(value.kind) || Array.isArray(value.kind) || (typeof value.kind !== "string" && !isWanted()))
    return;
  if (!String(value.kind).endsWith("List") || !Array.isArray(value.items)) {
    manifests.push(new Manifest({ ...shared, node, value }));
    return;
  }
  const items = shared.tree.child(node, "items")?.value;
  for (const [index, item] of value.items.entries()) {
    collect(shared, shared.tree.child(items, index)?.value, item, manifests);
  }
}
