import { Option } from "commander";
import { describeTarget } from "../../../shared/client/status/target";
import { waitForResyncAnswer } from "../../../shared/client/stream/resync-answer";
import { isProblem } from "../../../shared/protocol/findings";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, type CommonOptions, durationOption } from "../common/options";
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
    new Option("--wait", "Wait for the agent's answer, and print it"),
    durationOption("--timeout", "How long --wait waits, by default 60s"),
    ...AGENT_OPTIONS,
  ],
  examples: ["resync secret/database -n platform --wait", "resync -n shop", "resync"],

  async run({ args: [object], options }, output, clients) {
    const { context } = clients.cluster;
    const target = await resolveTarget(object, options.namespace, clients);
    // A local agent ends with this command, so a resync that did not wait for it would do nothing.
    const waits = options.wait || options.observe;
    // Connect first, so that no request is written if its answer could not be read.
    if (waits) await clients.connect();
    // Several agents can say which of them watches the namespace. If none can be reached, each gets the request.
    else if (!object && options.namespace && options.agentNamespace?.includes(",")) {
      await clients.connect().catch(() => {});
    }

    const requests = await clients.requests({ forObject: object !== undefined });
    const token = await requests.resync(target);
    if (!waits) {
      const subject = describeTarget(target, "all watchers");
      output.result({ context, target, token }, [`Requested a resync of ${subject} in ${context}.`]);
      return EXIT.ok;
    }
    const { outcome, message, at } = await waitForResyncAnswer(clients.feed, token, {
      timeoutMs: options.timeout,
    });
    output.result({ context, target, token, outcome, message, at }, [`Resynced in ${context}. ${message}`]);
    return isProblem(outcome) ? EXIT.failed : EXIT.ok;
  },
};
