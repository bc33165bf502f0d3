import { Option } from "commander";
import { checkResync, resync as resyncTarget } from "../../../shared/client/actions";
import { describeTarget } from "../../../shared/client/status/target";
import { isProblem } from "../../../shared/protocol/findings";
import { messageOf } from "../../../shared/util/text";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, ALL_NAMESPACES, type CommonOptions, durationOption } from "../common/options";
import { EXIT } from "../common/output";
import { resolveTarget, TARGET_ARGUMENT, TARGET_NAMESPACE, type TargetArgs } from "../common/target";

interface ResyncOptions extends CommonOptions {
  wait?: boolean;
  /** In milliseconds. */
  timeout?: number;
}

export const resync: Subcommand<ResyncOptions, TargetArgs> = {
  name: "resync",
  summary: "Have the agent read the target again and reconcile it",
  arguments: [TARGET_ARGUMENT],
  options: [
    TARGET_NAMESPACE,
    ALL_NAMESPACES,
    new Option("--wait", "Wait for the agent's answer, and print it"),
    durationOption("--timeout", "How long --wait waits, by default 60s"),
    ...AGENT_OPTIONS,
  ],
  examples: ["resync secret/database -n platform --wait", "resync -n shop", "resync"],

  async run({ args: [object], options }, output, clients) {
    const { context } = clients.cluster;
    const target = await resolveTarget(object, options.namespace, clients);
    // A local agent ends with this command, so a resync that did not wait for it would do nothing.
    if (options.wait || options.observe) {
      // Connect first, so that no request is written if its answer could not be read.
      await clients.view();
      const result = await resyncTarget(await clients.forAction(target), target, {
        timeoutMs: options.timeout,
      });
      const { token, outcome, message, at } = result.answer;
      output.outcome({ context, target, token, outcome, message, at }, result);
      return isProblem(outcome) ? EXIT.failed : EXIT.ok;
    }

    await checkResync(clients.cluster, target);
    // Several agents can say which of them watches the namespace. If none can be reached, each gets the request.
    const problem = await clients.connect().then(() => undefined, messageOf);
    const token = await (await clients.forAction(target)).requests.resync(target);
    const subject = describeTarget(target, "all watchers");
    output.result({ context, target, token }, [`Requested a resync of ${subject} in ${context}.`]);
    if (problem) output.note(`The agent is out of reach, and may not see the request. ${problem}`);
    return EXIT.ok;
  },
};
