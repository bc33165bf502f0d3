import { describeFailure } from "../../shared/client/cluster/failures";
import { VERSION } from "../../shared/util/version";
import { check } from "./check";
import { install, uninstall } from "./install";
import { type CommandName, type Invocation, parseInvocation, USAGE, UsageError } from "./invocation";
import { EXIT, type ExitCode, Output, type Streams } from "./output";
import { rates } from "./rates";
import { pause, resume, resync } from "./resync";
import { Session } from "./session";
import { explainObject, status } from "./status";

type Command = (invocation: Invocation, output: Output, session: Session) => Promise<ExitCode>;

const COMMANDS: Record<CommandName, Command> = {
  status,
  explain: explainObject,
  rates,
  resync,
  pause,
  resume,
  check,
  // It brings the whole agent with it, which no other command should wait for.
  plan: async (...call) => (await import("./plan")).plan(...call),
  install,
  uninstall,
};

export async function run(args: string[], streams: Streams): Promise<ExitCode> {
  let session: Session | undefined;
  try {
    const invocation = parseInvocation(args);
    if (invocation === "help" || invocation === "version") {
      streams.stdout.write(invocation === "help" ? USAGE : `${VERSION}\n`);
      return EXIT.ok;
    }
    session = new Session(invocation);
    return await COMMANDS[invocation.command](invocation, new Output(streams, invocation.format), session);
  } catch (error) {
    new Output(streams, "text").note(describeFailure(error, session?.place ?? ""));
    return error instanceof UsageError ? EXIT.wrongCall : EXIT.failed;
  } finally {
    session?.close();
  }
}
