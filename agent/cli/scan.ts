import { Command, Option } from "commander";
import { CommandLineError } from "./common/command-line-error";

export interface ScannedArgv {
  /** The command's name, and then its arguments. */
  operands: string[];
  /** By long flag, the value of each use. A switch has no values. */
  flags: Map<string, string[]>;
}

/**
 * Separates flags from operands before the command is known. Commander takes a command's flags only after the
 * command's name, but people put them anywhere, as with kubectl: `undrift -n shop status`.
 */
export function scanArgv(argv: readonly string[], options: readonly Option[]): ScannedArgv {
  const scanner = throwingCommand();
  const flags: ScannedArgv["flags"] = new Map();
  for (const { short, long = "", required: takesValue } of new Map(
    options.map((one) => [one.long, one]),
  ).values()) {
    const spelling = `${short ? `${short}, ` : ""}${long}${takesValue ? " <value>" : ""}`;
    const record = (value: string | undefined): void => {
      // With an unset shell variable, `pause -n $NS --observe` would take the next flag for the namespace.
      if (value && /^-./.test(value) && argv.includes(value)) {
        throw new CommandLineError(
          `Option '${short && argv.includes(short) ? short : long}' argument is ambiguous`,
        );
      }
      flags.set(long, (flags.get(long) ?? []).concat(value ?? []));
    };
    scanner.addOption(new Option(spelling).argParser(record));
  }

  const { operands, unknown } = scanner.parseOptions(withoutShortEquals(argv));
  const flag = unknown[0]?.split("=")[0];
  if (flag === undefined) return { operands, flags };
  const known = scanner.options.find(({ long }) => long === flag);
  throw new CommandLineError(
    known ? `Option '${known.flags}' does not take an argument` : `Unknown option '${flag}'`,
  );
}

/** kubectl reads `-o=json` as `-o json`. Commander would keep the equals sign in the value. */
function withoutShortEquals(argv: readonly string[]): string[] {
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  return argv.flatMap((word, index) =>
    index < end && /^-[a-z]=/i.test(word) ? [word.slice(0, 2), word.slice(3)] : word,
  );
}

/** A parser that throws its errors, where commander would print them and end the process. */
export function throwingCommand(name?: string): Command {
  return new Command(name)
    .exitOverride()
    .showSuggestionAfterError(false)
    .configureOutput({ outputError: () => {} });
}
