import { describeFailure } from "../../shared/client/cluster/failures";
import { ClientFactory } from "./common/client-factory";
import { CommandLineError } from "./common/command-line-error";
import { EXIT, type ExitCode, Output, type Streams } from "./common/output";
import { complete } from "./complete";
import { parseCommandLine } from "./program";

/** Runs one command line. Any failure becomes one line on standard error and an exit code. */
export async function run(argv: readonly string[], streams: Streams, program?: string): Promise<ExitCode> {
  let clients: ClientFactory | undefined;
  try {
    if (argv[0] === "__complete") {
      streams.stdout.write(`${(await complete(argv.slice(1))).join("\n")}\n`);
      return EXIT.ok;
    }
    const parsed = parseCommandLine(argv, program);
    if ("text" in parsed) {
      streams.stdout.write(parsed.text);
      return EXIT.ok;
    }
    const { command, input } = parsed;
    clients = new ClientFactory(input.options);
    return await command.run(input, new Output(streams, input.options.format ?? "text"), clients);
  } catch (error) {
    new Output(streams, "text").note(describeFailure(error, clients?.context ?? ""));
    return error instanceof CommandLineError ? EXIT.usage : EXIT.failed;
  } finally {
    clients?.close();
  }
}
