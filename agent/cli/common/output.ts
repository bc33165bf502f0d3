import { Document, visit } from "yaml";
import type { Outcome } from "../../../shared/client/actions/outcome";
import { printable } from "../../../shared/util/printable";
import { colorState } from "./color";

export const EXIT = { ok: 0, failed: 1, usage: 2 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export type Format = "text" | "wide" | "json" | "yaml" | "sarif" | "markdown";

interface Stream {
  write(text: string): unknown;
  /** Only a terminal has it. It obeys `NO_COLOR` and `TERM`. */
  hasColors?(): boolean;
}
export type Streams = Record<"stdout" | "stderr", Stream>;

/** Commands print only through this. It escapes control characters, so text from a cluster or a file stays text. */
export class Output {
  readonly #streams: Streams;
  readonly #format: Format;
  #results = 0;

  constructor(streams: Streams, format: Format) {
    this.#streams = streams;
    this.#format = format;
  }

  /** Prints a command's result on standard output, as data or as text. */
  result(json: unknown, text: readonly string[]): void {
    const { stdout } = this.#streams;
    const isColored = (this.#format === "text" || this.#format === "wide") && stdout.hasColors?.();
    const lines = this.#linesOf(json, text).map(printable);
    stdout.write((isColored ? lines.map(colorState) : lines).map((line) => `${line}\n`).join(""));
    this.#results++;
  }

  /** `printable` uses escapes that JSON and YAML's quoted strings have, so the data keeps its meaning. */
  #linesOf(json: unknown, text: readonly string[]): readonly string[] {
    switch (this.#format) {
      case "json":
      case "sarif":
        return JSON.stringify(json, null, 2).split("\n");
      case "yaml":
        return [...(this.#results > 0 ? ["---"] : []), ...toYaml(json).trimEnd().split("\n")];
      default:
        return text;
    }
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

/** YAML 1.1, as kubectl reads it, in which `on` and `no` must be quoted to stay text. */
function toYaml(json: unknown): string {
  const document = new Document(JSON.parse(JSON.stringify(json)), { compat: "yaml-1.1" });
  visit(document, {
    Scalar(_key, scalar) {
      const { value } = scalar;
      if (typeof value === "string" && printable(value) !== value) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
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
