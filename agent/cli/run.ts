import { describeFailure } from "../../shared/client/cluster/failures";
import { EXIT, type ExitCode, Output, type Streams } from "./output";
import { parseCommandLine } from "./program";
import { Session } from "./session";
import { UsageError } from "./usage-error";

/** Runs one command line. Any failure becomes one line on standard error and an exit code. */
export async function run(argv: readonly string[], streams: Streams): Promise<ExitCode> {
  let clients: Session | undefined;
  try {
    const parsed = parseCommandLine(argv);
    if ("text" in parsed) {
      streams.stdout.write(parsed.text);
      return EXIT.ok;
    }
    const { command, input } = parsed;
    clients = new Session(input.options);
    return await command.run(input, new Output(streams, input.options.format), clients);
  } catch (error) {
    new Output(streams, "text").note(describeFailure(error, clients?.context ?? ""));
    return error instanceof UsageError ? EXIT.usage : EXIT.failed;
  } finally {
    clients?.close();
  }
}
