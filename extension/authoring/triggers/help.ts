import { stringify } from "yaml";
import { type FieldFacts, FieldIndex } from "../../../shared/features/trigger/fields/field-facts";
import { type Declaration, namespaceOf } from "../../../shared/manifests/lint/declarations";
import type { Position } from "../../../shared/manifests/parse/source-text";
import { isRecord, type Path, valueAt } from "../../../shared/util/values";
import type { ColumnRange } from "../help";
import { type Cursor, cursorAt } from "./cursor";
import { IGNORED, meaningOf } from "./meanings";

export interface FieldCompletion extends ColumnRange {
  label: string;
  part: "key" | "value";
  /** Its later lines are indented from the start of the cursor's line. */
  text: string;
  documentation?: string;
  isRequired?: boolean;
  /** Whether there is more to complete right after it. */
  continues?: boolean;
}

const WORD = /\w[\w./+-]*/g;
const MAX_LINE_LENGTH = 2000;
/** Stands for the word that is being typed, so that the document parses and the reader reaches that place. */
const STAND_IN = "x_";

/** Markdown on the field at a position. It holds no text of the manifest's. */
export function fieldHelpAt(text: string, position: Position): string | undefined {
  const cursor = cursorAt(text, position);
  if (cursor?.part !== "key" || cursor.path[0] !== "spec") return undefined;
  const index = indexOf(cursor);
  const name = String(cursor.path.at(-1)).toLowerCase();
  const parent = cursor.path.slice(0, -1);
  const known = index.at(parent)?.members?.find((member) => member.toLowerCase() === name);
  return known && (describeField([...parent, known], index.at(cursor.path)) || undefined);
}

/** The fields or the values that the agent's own reader accepts at a position. */
export async function fieldCompletionsAt(
  text: string,
  position: Position,
  declarations: () => Promise<Declaration[]>,
): Promise<FieldCompletion[]> {
  const lines = text.split(/\r?\n/);
  const line = lines[position.line] ?? "";
  const range = wordAt(line, position.character);
  const [before, after] = [line.slice(0, range.start), line.slice(range.end)];
  const hasColon = /^["']?\s*:/.test(after);
  const startsLine = /^\s*(?:- +)*$/.test(before);
  lines[position.line] = `${before}${STAND_IN}${startsLine && !hasColon ? ": " : ""}${after}`;
  const cursor = cursorAt(lines.join("\n"), { line: position.line, character: range.start });
  if (cursor?.path[0] !== "spec") return [];

  const index = indexOf(cursor);
  const path = cursor.part === "key" ? cursor.path.slice(0, -1) : cursor.path;
  const facts = index.at(path);
  // An item of a list may be a mapping or a value.
  const takesValue = cursor.part === "value" || (before.trimEnd().endsWith("-") && !hasColon);
  const values = takesValue
    ? (facts?.values ?? (await declaredNames(cursor.object, path, declarations)))
    : [];
  const isBare = facts?.shape === "boolean" || /["']/.test(before.split(/: |, |- /).at(-1) ?? "");
  const indent = " ".repeat(before.trimStart().length + 2);
  return [
    ...values.filter(Boolean).map(
      (label): FieldCompletion => ({
        ...range,
        label,
        part: "value",
        text: isBare ? label : stringify(label, { version: "1.1" }).trim(),
      }),
    ),
    ...(cursor.part === "key" ? usefulMembers(cursor, path, index) : []).map((label): FieldCompletion => {
      const member = index.at([...path, label]) ?? {};
      const below = { mapping: `\n${indent}`, list: `\n${indent}- `, boolean: " " };
      const gap = startsLine && member.shape ? below[member.shape] : " ";
      return {
        ...range,
        label,
        part: "key",
        text: hasColon ? label : `${label}:${gap}`,
        documentation: describeField([...path, label], member),
        isRequired: member.isRequired,
        continues: !hasColon && (gap !== " " || member.values !== undefined || label in DECLARED_NAMES),
      };
    }),
  ];
}

function wordAt(line: string, column: number): ColumnRange {
  for (const { index: start, 0: word } of line.slice(0, MAX_LINE_LENGTH).matchAll(WORD)) {
    if (start <= column && column <= start + word.length) return { start, end: start + word.length };
  }
  return { start: column, end: column };
}

function indexOf({ object, read }: Cursor): FieldIndex {
  const index = new FieldIndex();
  read(object, index);
  return index;
}

function describeField(path: Path, { type, shape, isRequired, whenAbsent }: FieldFacts = {}): string {
  const isPlain = type === "text" || shape === "mapping" || shape === "list";
  return [
    meaningOf(path),
    type && !isPlain && `It must be ${type}.`,
    isRequired ? "It is required." : whenAbsent && `Without it, ${whenAbsent}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Tries each member that the mapping lacks, and leaves out those that would be refused or ignored there. */
function usefulMembers({ object, read }: Cursor, path: Path, index: FieldIndex): string[] {
  const mapping = valueAt(object, path);
  if (!isRecord(mapping)) return [];
  const present = Object.keys(mapping).map((key) => key.toLowerCase());
  return (index.at(path)?.members ?? []).filter((member) => {
    const place = [...path, member];
    if (present.includes(member.toLowerCase()) || meaningOf(place) === IGNORED) return false;
    const { type, shape = type ? "text" : "mapping" } = index.at(place) ?? {};
    mapping[member] = { mapping: {}, list: [STAND_IN], boolean: true, text: STAND_IN }[shape];
    const codes = read(object)
      .lints.filter((lint) => String(lint.path) === String(place))
      .map(({ code }) => code);
    delete mapping[member];
    return !codes.some(
      (code) =>
        code === "Unsupported" || code === "IgnoredField" || (code === "InvalidField" && shape === "mapping"),
    );
  });
}

/** For the fields of a dependency that name something in an EventSource's manifest. */
const DECLARED_NAMES: Record<string, (source: Declaration, chosen: unknown) => string[]> = {
  eventSourceName: ({ name }) => [name],
  eventName: ({ name, events = [] }, chosen) => (!chosen || name === chosen ? events : []),
};

async function declaredNames(
  object: unknown,
  path: Path,
  declarations: () => Promise<Declaration[]>,
): Promise<string[]> {
  const field = String(path[3]);
  if (path.length !== 4 || path[1] !== "dependencies" || !Object.hasOwn(DECLARED_NAMES, field)) return [];
  const own = namespaceOf(object);
  const chosen = valueAt(object, [...path.slice(0, -1), "eventSourceName"]);
  const names = (await declarations())
    .filter(({ kind, namespace }) => kind === "EventSource" && (!own || !namespace || namespace === own))
    .flatMap((source) => DECLARED_NAMES[field]?.(source, chosen) ?? []);
  return [...new Set(names)];
}
