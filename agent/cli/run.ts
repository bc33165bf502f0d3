import { describeFailure } from "../../shared/client/cluster/failures";
import { ClientFactory } from "./common/client-factory";
import { CommandLineError } from "./common/command-line-error";
import { EXIT, type ExitCode, Output, type Streams } from "./common/output";
import { parseCommandLine } from "./program";

/** Runs one command line. Any failure becomes one line on standard error and an exit code. */
export async function run(argv: readonly string[], streams: Streams): Promise<ExitCode> {
  let clients: ClientFactory | undefined;
  try {
    const parsed = parseCommandLine(argv);
    if ("text" in parsed) {
      streams.stdout.write(parsed.text);
      return EXIT.ok;
    }
    const { command, input } = parsed;
    clients = new ClientFactory(input.options);
    return await command.run(input, new Output(streams, input.options.format), clients);
  } catch (error) {
    new Output(streams, "text").note(describeFailure(error, clients?.context ?? ""));
    return error instanceof CommandLineError ? EXIT.usage : EXIT.failed;
  } finally {
    clients?.close();
  }
}
