import { parseDuration } from "../../shared/util/duration";
import { messageOf, splitList } from "../../shared/util/text";

/** A flag or its value is wrong. The agent prints the message and exits with 2. */
export class FlagError extends Error {}

export interface Flag<Value> {
  help: string;
  /** What `--help` shows for the value. A switch has none, and takes a value only after `=`. */
  placeholder?: string;
  /** The default, as a user would type it. */
  initial: string;
  /** Repeating the flag adds to a comma-separated list, instead of replacing the value. */
  repeatable?: boolean;
  /** A switch that also takes its value from the next argument, unless that is a flag. */
  takesNext?: boolean;
  /** The environment variable that gives the value if the flag is absent. */
  env?: string;
  /** Throws an error that says what it expected. */
  parse(text: string): Value;
}

export type Flags = Readonly<Record<string, Flag<unknown>>>;
export type FlagValues<F extends Flags> = { readonly [Name in keyof F]: ReturnType<F[Name]["parse"]> };

export interface ListenAddress {
  /** Undefined for every interface. */
  host: string | undefined;
  port: number;
}

function expected(what: string): never {
  throw new Error(`expected ${what}`);
}

export const flag = {
  switch: (help: string): Flag<boolean> => ({
    help,
    initial: "false",
    parse: (text) =>
      /^(1|t|T|true|True|TRUE)$/.test(text) ||
      (!/^(0|f|F|false|False|FALSE)$/.test(text) && expected("true or false")),
  }),

  text: (help: string, initial = "", placeholder = "TEXT"): Flag<string> => ({
    help,
    placeholder,
    initial,
    parse: (text) => text,
  }),

  choice: <const Choice extends string>(
    help: string,
    choices: readonly Choice[],
    initial: Choice,
  ): Flag<Choice> => ({
    help,
    placeholder: choices.join("|"),
    initial,
    parse: (text) => choices.find((choice) => choice === text) ?? expected(`one of ${choices.join(", ")}`),
  }),

  list: <Item = string>(help: string, initial: string, parseItem: (text: string) => Item): Flag<Item[]> => ({
    help,
    placeholder: "A,B",
    initial,
    repeatable: true,
    parse: (text) => [...new Set(splitList(text))].map(parseItem),
  }),

  number: (help: string, initial: number): Flag<number> => ({
    help,
    placeholder: "N",
    initial: String(initial),
    parse: (text) => (/^\d{1,15}(\.\d+)?$/.test(text) ? Number(text) : expected("a number, 0 or more")),
  }),

  /** The value is in milliseconds. */
  duration: (help: string, initial: string): Flag<number> => ({
    help,
    placeholder: "DURATION",
    initial,
    parse: (text) => {
      const ms = parseDuration(text);
      return ms !== undefined && ms >= 0 ? ms : expected("a duration such as 500ms, 2s or 1h30m");
    },
  }),

  address: (help: string, initial: string): Flag<ListenAddress> => ({
    help,
    placeholder: "HOST:PORT",
    initial,
    parse: (text) => {
      const [, ipv6, host, port] = /^(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})$/.exec(text) ?? [];
      if (!(Number(port) <= 65_535)) expected("HOST:PORT, such as 127.0.0.1:9090 or :9090");
      return { host: ipv6 ?? (host || undefined), port: Number(port) };
    },
  }),
};

/** Reads flags as Go programs do: `--name=value`, `--name value`, or `--name` for a switch. */
export function parseFlags<F extends Flags>(
  flags: F,
  args: readonly string[],
  env: NodeJS.ProcessEnv = {},
): FlagValues<F> {
  const given = new Map<string, string>();
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, name, inline] = /^--([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (name === undefined) throw new FlagError(`unexpected argument ${JSON.stringify(arg)}; see --help`);
    const definition = Object.hasOwn(flags, name) ? flags[name] : undefined;
    if (!definition) throw new FlagError(`unknown flag --${name}; see --help`);

    const hasValue = definition.placeholder || (definition.takesNext && rest[0]?.startsWith("--") === false);
    const text = inline ?? (hasValue ? takeValue(name, rest) : "true");
    given.set(name, definition.repeatable && given.has(name) ? `${given.get(name)},${text}` : text);
  }

  const values = Object.entries(flags).map(([name, definition]) => {
    const inherited = given.has(name) ? undefined : definition.env && env[definition.env];
    const text = given.get(name) ?? (inherited || definition.initial);
    try {
      return [name, definition.parse(text)];
    } catch (error) {
      const origin = inherited ? definition.env : `--${name}`;
      throw new FlagError(`bad value ${JSON.stringify(text)} for ${origin}: ${messageOf(error)}`);
    }
  });
  return Object.fromEntries(values);
}

function takeValue(name: string, rest: string[]): string {
  const value = rest.shift();
  // If a value is forgotten, the next flag must not be taken for it. That could swallow `--dry-run`.
  if (value === undefined || value.startsWith("--")) throw new FlagError(`--${name} needs a value`);
  return value;
}

export function describeFlags(flags: Flags): string {
  return Object.entries(flags)
    .map(([name, { placeholder, help, initial, env }]) => {
      const byDefault = placeholder && initial ? ` Default: ${initial}` : "";
      return `  --${name}${placeholder ? `=${placeholder}` : ""}\n      ${help}${env ? ` Or set ${env}.` : ""}${byDefault}\n`;
    })
    .join("");
}
