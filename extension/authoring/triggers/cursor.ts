import { isMap, isScalar, isSeq } from "yaml";
import type { FieldIndex } from "../../../shared/features/trigger/fields/field-facts";
import type { ParsedSpec } from "../../../shared/features/trigger/fields/spec-field";
import { readEventSource } from "../../../shared/features/trigger/spec/event-source";
import { EVENT_SOURCE, isOfType, SENSOR } from "../../../shared/features/trigger/spec/kinds";
import { readSensor } from "../../../shared/features/trigger/spec/sensor";
import { type RawObject, rangeOf } from "../../../shared/manifests/parse/manifest";
import { parseManifests } from "../../../shared/manifests/parse/parse";
import { type Position, splitDocuments } from "../../../shared/manifests/parse/source-text";
import { keyOf } from "../../../shared/manifests/parse/yaml-tree";
import type { Path } from "../../../shared/util/values";

/** The key or the value of a Sensor or an EventSource that is at a position. */
export interface Cursor {
  object: RawObject;
  read(object: unknown, index?: FieldIndex): ParsedSpec<unknown>;
  path: Path;
  part: "key" | "value";
}

const MAX_DOCUMENT_LENGTH = 500_000;

/** Parses only the document at the position, which may be half typed. */
export function cursorAt(text: string, { line, character }: Position): Cursor | undefined {
  const document = splitDocuments(text).findLast((one) => one.positionAt(0).line <= line);
  if (!document || !/Sensor|EventSource/.test(document.text)) return undefined;
  const above = document.text.split("\n", line - document.positionAt(0).line);
  const offset = above.reduce((sum, { length }) => sum + length + 1, character);
  for (const { node, value: object } of parseManifests(document.text, MAX_DOCUMENT_LENGTH).manifests) {
    const read = isOfType(object, SENSOR) ? readSensor : isOfType(object, EVENT_SOURCE) && readEventSource;
    const place = placeIn(node, offset, []);
    if (read && place) return { object, read, ...place };
  }
  return undefined;
}

function placeIn(node: unknown, offset: number, path: Path): Pick<Cursor, "path" | "part"> | undefined {
  const holds = (child: unknown): boolean => rangeOf(child)[0] <= offset && offset <= rangeOf(child)[1];
  if (!holds(node)) return undefined;
  if (isScalar(node)) return { path, part: "value" };
  if (isSeq(node)) {
    const index = node.items.findLastIndex(holds);
    return placeIn(node.items[index], offset, [...path, index]);
  }
  const pair = isMap(node) && node.items.findLast(({ key, value }) => holds(key) || holds(value));
  if (!pair) return undefined;
  const inner = [...path, keyOf(pair) ?? ""];
  return holds(pair.key) ? { path: inner, part: "key" } : placeIn(pair.value, offset, inner);
}
