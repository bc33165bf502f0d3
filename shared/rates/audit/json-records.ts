/** This leaves room for an event whose request and response are both as large as etcd allows, even if escaped twice. */
export const MAX_RECORD_LENGTH = 16 * 2 ** 20;

/** The start of a list in which an export wraps its records. The list can be of any size, so it is never parsed whole. */
const WRAPPER = /"(?:items|events|logEvents|results|entries|records|value)"\s{0,9}:\s{0,99}$/;
const WRAPPER_LOOK_BACK = 128;

export interface RecordSink {
  record(json: unknown, line: number): void;
  damaged(line: number, cause: string): void;
}

/**
 * Finds the JSON objects in a text of any size: one on each line or indented, alone or in a list, with
 * whatever a log tool has put around them. A damaged object is reported, and the others are still read.
 */
export class JsonRecordScanner {
  readonly #sink: RecordSink;
  /** The part of the current record that came in earlier chunks. */
  #pending = "";
  #depth = 0;
  #inString = false;
  #escaped = false;
  #atLineStart = false;
  #skippingLine = false;
  #line = 1;
  #firstLine = 1;

  constructor(sink: RecordSink) {
    this.#sink = sink;
  }

  write(chunk: string): void {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk.charAt(at);
      if (character === "\n") {
        this.#endLine();
        continue;
      }
      if (this.#skippingLine) continue;
      // The lines within an indented record begin with a space, or close it.
      if (this.#atLineStart && this.#depth > 0 && !' \t\r"}]'.includes(character)) this.#drop("is cut short");
      this.#atLineStart = false;

      if (this.#inString) {
        at = this.#readString(chunk, at);
      } else if (character === "{") {
        if (this.#depth++ > 0) continue;
        start = at;
        this.#firstLine = this.#line;
      } else if (this.#depth === 0) {
        // Between records are commas, brackets and the prefixes of log lines.
      } else if (character === '"') {
        this.#inString = true;
      } else if (character === "}") {
        if (--this.#depth === 0) this.#finish(chunk.slice(start, at + 1));
      } else if (character === "[" && this.#depth === 1) {
        const before =
          this.#pending.slice(-WRAPPER_LOOK_BACK) + chunk.slice(Math.max(start, at - WRAPPER_LOOK_BACK), at);
        if (WRAPPER.test(before.slice(-WRAPPER_LOOK_BACK))) this.#reset();
      }
    }
    if (this.#depth > 0) this.#pending += chunk.slice(start);
    if (this.#pending.length > MAX_RECORD_LENGTH) {
      this.#drop(`is longer than ${MAX_RECORD_LENGTH / 2 ** 20} MiB`);
      this.#skippingLine = true;
    }
  }

  end(): void {
    if (this.#depth > 0) this.#drop("is cut short");
  }

  /** Moves to the end of the string, the line or the chunk, and returns the index of the last character read. */
  #readString(chunk: string, from: number): number {
    for (let at = from; at < chunk.length; at++) {
      const character = chunk.charAt(at);
      if (character === "\n") return at - 1;
      if (character === '"' && !this.#escaped) {
        this.#inString = false;
        return at;
      }
      this.#escaped = character === "\\" && !this.#escaped;
    }
    return chunk.length;
  }

  #endLine(): void {
    if (this.#inString) this.#drop("is cut short");
    this.#line++;
    this.#atLineStart = true;
    this.#skippingLine = false;
  }

  #finish(rest: string): void {
    const json = parseJson(this.#pending + rest);
    this.#reset();
    if (json === undefined) this.#sink.damaged(this.#firstLine, "is not valid JSON");
    else this.#sink.record(json, this.#firstLine);
  }

  #drop(cause: string): void {
    this.#sink.damaged(this.#firstLine, cause);
    this.#reset();
  }

  #reset(): void {
    this.#pending = "";
    this.#depth = 0;
    this.#inString = false;
    this.#escaped = false;
  }
}

/** The parser's own message is dropped, because it quotes the text, which may hold a Secret. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
