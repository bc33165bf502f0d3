import { helpFor, USER_ANNOTATIONS } from "../../shared/features/annotation-help";
import type { AnnotationHelp } from "../../shared/features/common/definition";

/** Columns in one line. */
export interface ColumnRange {
  start: number;
  end: number;
}

export interface Completion extends ColumnRange {
  help: AnnotationHelp;
  /** The value to insert after the key. Absent where the line has its own, or the key is in quotes. */
  value?: string;
}

const MAX_LINE_LENGTH = 2000;
const KEY = /[\w./-]+/g;

export function helpAt(line: string, column: number): (ColumnRange & { help: AnnotationHelp }) | undefined {
  const { start, end } = keyAt(line, column);
  const help = helpFor(line.slice(start, end));
  return help && { start, end, help };
}

/** Finds the parent key by indentation, because a document is seldom valid YAML while a key is being typed. */
export function completionsAt(
  lineAt: (index: number) => string,
  index: number,
  column: number,
): Completion[] {
  const line = lineAt(index);
  const { start, end } = keyAt(line, column);
  const [, indent, quote] = /^(\s+)(["']?)$/.exec(line.slice(0, start)) ?? [];
  if (!indent || !/annotations[\w-]*["']?:/i.test(parentOf(lineAt, index, indent.length))) return [];
  const isBare = !quote && !/^\s*:/.test(line.slice(end));
  return USER_ANNOTATIONS.map((help) => ({
    help,
    start,
    end,
    value: isBare ? help.example : undefined,
  }));
}

export function describeHelp({ meaning, on, example }: AnnotationHelp): string {
  return `${meaning} ${example === undefined ? `Undrift sets it on ${on}.` : `Read on ${on}. For example: "${example}".`}`;
}

function keyAt(line: string, column: number): ColumnRange {
  for (const { index: start, 0: word } of line.slice(0, MAX_LINE_LENGTH).matchAll(KEY)) {
    if (start <= column && column <= start + word.length) return { start, end: start + word.length };
  }
  return { start: column, end: column };
}

function parentOf(lineAt: (index: number) => string, index: number, indent: number): string {
  for (let above = index - 1; above >= 0; above--) {
    const line = lineAt(above);
    const isBlank = /^\s*(?:#|\{\{|$)/.test(line);
    // The dash of a list's item counts as indentation.
    if (!isBlank && line.search(/[^\s-]/) < indent) return line.slice(0, MAX_LINE_LENGTH).split("#")[0] ?? "";
  }
  return "";
}
