import { pause as pauseTarget } from "../../../shared/client/actions";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, ALL_NAMESPACES, type CommonOptions } from "../common/options";
import { EXIT } from "../common/output";
import { resolveTarget, TARGET_ARGUMENT, TARGET_NAMESPACE, type TargetArgs } from "../common/target";

export const pause: Subcommand<CommonOptions, TargetArgs> = {
  name: "pause",
  summary: "Stop the agent's writes to the target",
  arguments: [TARGET_ARGUMENT],
  options: [TARGET_NAMESPACE, ALL_NAMESPACES, ...AGENT_OPTIONS],
  examples: ["pause deployment/web -n shop", "pause -n shop", "pause"],

  async run({ args: [object], options }, output, clients) {
    const { context } = clients.cluster;
    const target = await resolveTarget(object, options.namespace, clients);
    const outcome = await pauseTarget(await clients.forAction(target), target);
    output.outcome({ context, target, paused: true }, outcome);
    return EXIT.ok;
  },
};
