import { ConnectionError } from "../errors";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const NEWLINE = 0x0a;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;

export function parseJson(pieces: readonly Buffer[]): unknown {
  try {
    return JSON.parse(String(pieces.length === 1 ? pieces[0] : Buffer.concat(pieces)));
  } catch {
    // The parser's own message quotes the text, which may be part of a Secret.
    throw new ConnectionError("the server's answer was cut short or is not JSON");
  }
}

export async function readAll(body: AsyncIterable<Buffer>): Promise<Buffer[]> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return chunks;
}

/** Parses one JSON value for each line, as a watch sends them. */
export async function* jsonLines(body: AsyncIterable<Buffer>): AsyncIterable<unknown> {
  let pieces: Buffer[] = [];
  for await (const chunk of body) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      if (end > start) pieces.push(chunk.subarray(start, end));
      start = end + 1;
      if (pieces.length > 0) yield parseJson(pieces);
      pieces = [];
    }
    if (start < chunk.length) pieces.push(chunk.subarray(start));
  }
}

/**
 * Parses a list one item at a time as its bytes arrive. A page of large Secrets is tens of megabytes,
 * and parsing it whole would set the agent's peak memory.
 */
export class ListSplitter {
  readonly #onItem: (item: unknown) => void;
  readonly #envelope: Buffer[] = [];
  #item: Buffer[] = [];
  #depth = 0;
  #inItems = false;
  #inString = false;
  #escaped = false;

  constructor(onItem: (item: unknown) => void) {
    this.#onItem = onItem;
  }

  write(chunk: Buffer): void {
    // Where the part of this chunk that is not yet stored begins.
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      if (this.#inString) {
        at = this.#skipString(chunk, at);
        continue;
      }
      const byte = chunk[at];
      if (byte === QUOTE) {
        this.#inString = true;
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        this.#depth++;
        if (this.#depth === 2 && byte === OPEN_BRACKET) {
          // The only array at the top of a list is its items.
          this.#inItems = true;
          this.#envelope.push(Buffer.from(chunk.subarray(start, at + 1)));
        } else if (this.#depth === 3 && this.#inItems) {
          start = at;
        }
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        this.#depth--;
        if (this.#depth === 2 && this.#inItems) {
          this.#onItem(parseJson([...this.#item, chunk.subarray(start, at + 1)]));
          this.#item = [];
        } else if (this.#depth === 1 && this.#inItems) {
          this.#inItems = false;
          start = at;
        }
      }
    }
    if (!this.#inItems) this.#envelope.push(Buffer.from(chunk.subarray(start)));
    else if (this.#depth > 2) this.#item.push(chunk.subarray(start));
  }

  /** The list without its items. Throws if the text stopped early. */
  end(): unknown {
    return parseJson(this.#envelope);
  }

  /** Moves to the next quote, or to the end of the chunk, and returns the index of the last byte read. */
  #skipString(chunk: Buffer, from: number): number {
    if (this.#escaped) {
      this.#escaped = false;
      return from;
    }
    const quote = chunk.indexOf(QUOTE, from);
    const end = quote < 0 ? chunk.length : quote;
    let backslashes = 0;
    while (end - backslashes > from && chunk[end - backslashes - 1] === BACKSLASH) backslashes++;
    const escapes = backslashes % 2 === 1;
    if (quote < 0) this.#escaped = escapes;
    else this.#inString = escapes;
    return end;
  }
}
