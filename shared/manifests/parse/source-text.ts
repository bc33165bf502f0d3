/** Lines and characters count from 0, as in an editor. */
export interface Position {
  line: number;
  character: number;
}

export interface TextSpan {
  start: Position;
  end: Position;
}

export interface TextEdit extends TextSpan {
  text: string;
}

/** A file's text, or some whole lines of it, with offsets turned into positions in the file. */
export class SourceText {
  readonly text: string;
  readonly lineEnding: string;
  readonly #firstLine: number;
  readonly #lineStarts = [0];

  constructor(text: string, firstLine: number, lineEnding: string) {
    this.text = text;
    this.lineEnding = lineEnding;
    this.#firstLine = firstLine;
    for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) this.#lineStarts.push(at + 1);
  }

  positionAt(offset: number): Position {
    let low = 0;
    let high = this.#lineStarts.length - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.#lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return { line: this.#firstLine + low, character: offset - (this.#lineStarts[low] ?? 0) };
  }

  span(start: number, end: number): TextSpan {
    return { start: this.positionAt(start), end: this.positionAt(end) };
  }

  /** Where the line that holds `offset` ends, before its line ending. */
  endOfLine(offset: number): number {
    const next = this.#lineStarts[this.positionAt(offset).line - this.#firstLine + 1];
    if (next === undefined) return this.text.length;
    return next - (this.text[next - 2] === "\r" ? 2 : 1);
  }

  /** Empty past the end of the text. */
  lineAt(line: number): string {
    const start = this.#lineStarts[line - this.#firstLine];
    return start === undefined ? "" : this.text.slice(start, this.endOfLine(start));
  }

  /** The text from the start of a line up to a position in it. */
  linePrefix({ line, character }: Position): string {
    return this.linePrefixAt((this.#lineStarts[line - this.#firstLine] ?? 0) + character);
  }

  /** The text from the start of a line up to an offset in it. */
  linePrefixAt(offset: number): string {
    return this.text.slice(offset - this.positionAt(offset).character, offset);
  }
}

/** Cuts a file before each `---`. A directive belongs to the document after it, so a file with one stays whole. */
export function splitDocuments(file: string, firstLine = 0): SourceText[] {
  // YAML counts a lone carriage return as a line ending, and the parser does not.
  const text = file.replace(/^\uFEFF/, "").replace(/\r(?!\n)/g, "\n");
  const lineEnding = text.includes("\r\n") ? "\r\n" : "\n";
  let line = firstLine;
  return (/^%/m.test(text) ? [text] : text.split(/(?<=\n)(?=---(?:[ \t\r\n]|$))/)).map((piece) => {
    const source = new SourceText(piece, line, lineEnding);
    line = source.positionAt(piece.length).line;
    return source;
  });
}
