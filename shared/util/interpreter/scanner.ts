import { truncate } from "../text";
import { ParseError } from "./errors";

const MAX_NESTING = 64;

/** Holds a parser's position in its text. */
export class Scanner {
  readonly #text: string;
  #offset = 0;
  #depth = 0;

  constructor(text: string, maxLength: number) {
    if (text.length > maxLength) throw new ParseError(`it is longer than ${maxLength} characters`);
    this.#text = text;
  }

  get done(): boolean {
    return this.#offset === this.#text.length;
  }

  /** Returns the token if it comes next, without moving on. A RegExp must have the sticky flag. */
  peek(token: string | RegExp): string | undefined {
    if (typeof token === "string") return this.#text.startsWith(token, this.#offset) ? token : undefined;
    token.lastIndex = this.#offset;
    return token.exec(this.#text)?.[0];
  }

  take(token: string | RegExp): string | undefined {
    const match = this.peek(token);
    this.#offset += match?.length ?? 0;
    return match;
  }

  skipSpace(): this {
    this.take(/\s*/y);
    return this;
  }

  expect(token: string | RegExp, what = `"${token}"`): string {
    return this.take(token) ?? this.expected(what);
  }

  expected(what: string): never {
    const rest = this.#text.slice(this.#offset);
    throw new ParseError(
      `expected ${what} ${rest ? `at ${JSON.stringify(truncate(rest, 20))}` : "at the end"}`,
    );
  }

  /** Wraps a parser's recursion, so that no text can overflow the stack. */
  nested<Result>(parse: () => Result): Result {
    if (++this.#depth > MAX_NESTING) throw new ParseError(`it is nested more than ${MAX_NESTING} deep`);
    const result = parse();
    this.#depth--;
    return result;
  }
}

const ESCAPES: Readonly<Record<string, string>> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};

/** The value of a quoted string with Go's escapes. */
export function unquote(quoted: string): string {
  return quoted.slice(1, -1).replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/gs, (sequence, code: string) => {
    if (code.length > 1) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
    return ESCAPES[code] ?? ("\\\"'".includes(code) ? code : sequence);
  });
}
