import type { Outcome } from "../../../shared/client/actions/outcome";
import { printable } from "../../../shared/util/printable";

export const EXIT = { ok: 0, failed: 1, usage: 2 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export type Format = "text" | "json" | "sarif" | "markdown";

export type Streams = Record<"stdout" | "stderr", { write(text: string): unknown }>;

/** Commands print only through this. It escapes control characters, so text from a cluster or a file stays text. */
export class Output {
  readonly #streams: Streams;
  readonly #format: Format;

  constructor(streams: Streams, format: Format) {
    this.#streams = streams;
    this.#format = format;
  }

  /** Prints a command's result on standard output, as JSON or as text. */
  result(json: unknown, text: readonly string[]): void {
    // `printable` uses JSON's own escapes, so the JSON keeps its meaning.
    const isText = this.#format === "text" || this.#format === "markdown";
    const lines = isText ? text : JSON.stringify(json, null, 2).split("\n");
    this.#streams.stdout.write(lines.map((line) => `${printable(line)}\n`).join(""));
  }

  /** Prints what an action led to. `confirmed` in the JSON says whether its effect was observed. */
  outcome(json: object, { message, warning }: Outcome): void {
    this.result({ ...json, confirmed: !warning }, [message]);
    if (warning) this.note(warning);
  }

  /** Prints a line for a person on standard error, whatever the format. */
  note(line: string): void {
    this.#streams.stderr.write(`${printable(line)}\n`);
  }
}

/** Aligned columns, and a blank line before them. Nothing if there are no rows. */
export function table(heading: readonly string[], rows: readonly (readonly (string | number)[])[]): string[] {
  if (rows.length === 0) return [];
  const cells = [heading, ...rows].map((row) => row.map((cell) => printable(String(cell))));
  const widths = heading.map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const align = (row: string[]): string =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return ["", ...cells.map((row) => align(row).trimEnd())];
}
