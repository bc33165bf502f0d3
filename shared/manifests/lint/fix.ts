import { isAlias, isMap, isScalar, isSeq, type Pair, type YAMLMap } from "yaml";
import type { AnnotationFix } from "../../features/common/lint";
import { featureOf, knownDomainOf } from "../../features/domains";
import { FEATURES } from "../../features/index";
import { OWN_ANNOTATIONS } from "../../kube/objects";
import { readAnnotations } from "../../kube/pod-template";
import { type Path, valueAt } from "../../util/values";
import { metadataBlocksOf } from "../parse/feature-locations";
import { isEncrypted, type Manifest, rangeOf } from "../parse/manifest";
import type { SourceText, TextEdit } from "../parse/source-text";
import { keyOf } from "../parse/yaml-tree";

export interface PlannedFix {
  edit: TextEdit;
  /** The annotation as YAML spells it. */
  written: string;
  /** Whether the manifest already gives the key another value. */
  replaces: boolean;
}

/** A value to write, and the keys that lead to it from the current node. */
interface NestedValue {
  keys: string[];
  value: string;
}

/**
 * The smallest edit that sets an annotation, in the file's own style. Undefined if it is set already,
 * or if the text is encrypted or too broken to edit safely. `lintPath` is the path of the lint that asks for it.
 */
export function planFix(manifest: Manifest, fix: AnnotationFix, lintPath: Path = []): PlannedFix | undefined {
  const path = [...blockFor(manifest, fix.key, lintPath), fix.key];
  const present = valueAt(manifest.value, path);
  if (!manifest.isValid || isEncrypted(manifest.value) || present === fix.value) return undefined;
  const edit = setValue(manifest, manifest.node, { keys: path.map(String), value: fix.value });
  const written = flowPair({ keys: [fix.key], value: fix.value }, false);
  return edit && { edit, written, replaces: present !== undefined };
}

/** The smallest edit that sets any field to a text. */
export function planValue(manifest: Manifest, keys: string[], value: string): TextEdit | undefined {
  return setValue(manifest, manifest.node, { keys, value });
}

function blockFor(manifest: Manifest, key: string, lintPath: Path): Path {
  if (knownDomainOf(String(lintPath.at(-1)))) return lintPath.slice(0, -1);
  const template = metadataBlocksOf(manifest).find(({ path }) => path !== OWN_ANNOTATIONS);
  if (!template || lintPath[0] === "metadata") return OWN_ANNOTATIONS;
  if (template.path.every((step, index) => step === lintPath[index])) return template.path;

  const own = readAnnotations(valueAt(manifest.value, OWN_ANNOTATIONS));
  const onTemplate = template.keys.map(featureOf);
  const belongsThere = FEATURES.some(
    (feature) => onTemplate.includes(feature.name) && feature.belongsOnPodTemplate?.(key, own),
  );
  return belongsThere ? template.path : OWN_ANNOTATIONS;
}

function setValue(manifest: Manifest, node: unknown, nested: NestedValue): TextEdit | undefined {
  const { source, tree } = manifest;
  const map = tree.resolve(node);
  const [key = "", ...keys] = nested.keys;
  const inner = { keys, value: nested.value };
  if (isSeq(map)) return setValue(manifest, tree.child(map, key)?.value, inner);
  if (!isMap(map)) return undefined;
  const own = map.items.findLast((pair) => keyOf(pair) === key);

  if (keys.length === 0) return own ? replaceValue(source, own, inner) : addPair(source, map, nested);
  const child = tree.child(map, key);
  if (!child) return addPair(source, map, nested);
  if (own && isScalar(own.value) && own.value.value === null) return replaceValue(source, own, inner);
  if (keys.length === 1 && isAlias(child.value)) {
    // Other objects may share the anchor, and must not get the annotation.
    const text = `{ <<: *${child.value.source}, ${flowPair(inner, false)} }`;
    return { ...source.span(...rangeOf(child.value)), text };
  }
  return setValue(manifest, child.value, inner);
}

function replaceValue(source: SourceText, pair: Pair, nested: NestedValue): TextEdit {
  const start = rangeOf(pair.key)[1];
  const old = source.text.slice(start, Math.max(start, rangeOf(pair.value)[1]));
  return {
    ...source.span(start, start + old.trimEnd().length),
    text: `: ${flowValue(nested, isJson(pair))}`,
  };
}

function addPair(source: SourceText, map: YAMLMap, nested: NestedValue): TextEdit {
  const insert = (offset: number, text: string): TextEdit => ({ ...source.span(offset, offset), text });
  const family = knownDomainOf(nested.keys[0] ?? "");
  const neighbour =
    map.items.findLast((pair) => family && knownDomainOf(keyOf(pair) ?? "") === family) ?? map.items.at(-1);
  if (!neighbour)
    return insert(rangeOf(map)[0] + 1, flowPair(nested, source.text.trimStart().startsWith("{")));

  const [start, keyEnd] = rangeOf(neighbour.key);
  const end = Math.max(keyEnd, rangeOf(neighbour.value)[1]);
  const prefix = source.linePrefixAt(start);
  if (map.flow) {
    const gap = prefix.trim() === "" ? source.lineEnding + prefix : " ";
    return insert(end, `,${gap}${flowPair(nested, isJson(neighbour))}`);
  }

  const indent = source.linePrefixAt(rangeOf(map)[0]).length;
  const lines = nested.keys.map((key, depth) => `${" ".repeat(indent + 2 * depth)}${scalar(key, false)}:`);
  const text = `${source.lineEnding}${lines.join(source.lineEnding)} ${scalar(nested.value, false)}`;
  // A block value's range takes in its last line ending.
  return insert(source.endOfLine(end - 1), text);
}

function flowPair({ keys: [key = "", ...keys], value }: NestedValue, json: boolean): string {
  return `${scalar(key, json)}: ${flowValue({ keys, value }, json)}`;
}

function flowValue(nested: NestedValue, json: boolean): string {
  return nested.keys.length > 0 ? `{ ${flowPair(nested, json)} }` : scalar(nested.value, json);
}

function isJson(pair: Pair): boolean {
  return isScalar(pair.key) && pair.key.type === "QUOTE_DOUBLE";
}

/** Quotes whatever any YAML version might take for something other than this string. */
function scalar(text: string, json: boolean): string {
  const plain = /^[a-z][\w./-]*$/i.test(text) && !/^(?:y|n|yes|no|on|off|true|false|null)$/i.test(text);
  return plain && !json ? text : JSON.stringify(text);
}
