import { describeTarget } from "../../../shared/client/status/target";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, type CommonOptions } from "../common/options";
import { EXIT } from "../common/output";
import { resolveTarget, TARGET_ARGUMENT, TARGET_NAMESPACE, type TargetArgs } from "../common/target";

export const pause: Subcommand<CommonOptions, TargetArgs> = {
  name: "pause",
  summary: "Stop the agent's writes to the target",
  arguments: [TARGET_ARGUMENT],
  options: [TARGET_NAMESPACE, ...AGENT_OPTIONS],
  examples: ["pause deployment/web -n shop", "pause -n shop", "pause"],

  async run({ args: [object], options }, output, clients) {
    const { context } = clients.cluster;
    const target = await resolveTarget(object, options.namespace, clients);
    const requests = await clients.requests({ forObject: object !== undefined });
    await requests.pause(target);
    output.result({ context, target, paused: true }, [`Paused ${describeTarget(target)} in ${context}.`]);
    return EXIT.ok;
  },
};
