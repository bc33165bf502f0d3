import type { Argument, Option } from "commander";
import type { ClientFactory } from "./client-factory";
import type { CommonOptions } from "./options";
import type { ExitCode, Output } from "./output";

/** What the user typed, after each argument and option has been through its own parser. */
export interface CommandInput<Options = CommonOptions, Args = unknown[]> {
  args: Args;
  options: Options;
}

/** One command of `undrift`. To add one, write a file that exports it and list it in `COMMANDS`. */
export interface Subcommand<Options extends CommonOptions = CommonOptions, Args = unknown[]> {
  name: string;
  /** One line, for the list of commands. */
  summary: string;
  arguments?: Argument[];
  options: Option[];
  /** Command lines to show in the command's help, without the leading `undrift`. */
  examples: string[];
  /** Throws a `UsageError` if arguments and options do not fit together. It must do no I/O. */
  validate?(input: CommandInput<Options, Args>): void;
  run(input: CommandInput<Options, Args>, output: Output, clients: ClientFactory): Promise<ExitCode>;
}
