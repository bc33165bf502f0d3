import { planResume, resume as resumeTarget } from "../../../shared/client/actions";
import { describeTarget } from "../../../shared/client/status/target";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, ALL_NAMESPACES, type CommonOptions } from "../common/options";
import { EXIT } from "../common/output";
import {
  resolveTarget,
  resumeCommand,
  TARGET_ARGUMENT,
  TARGET_NAMESPACE,
  type TargetArgs,
} from "../common/target";

export const resume: Subcommand<CommonOptions, TargetArgs> = {
  name: "resume",
  summary: "List the writes that are due, then let the agent write again",
  arguments: [TARGET_ARGUMENT],
  options: [TARGET_NAMESPACE, ALL_NAMESPACES, ...AGENT_OPTIONS],
  examples: ["resume deployment/web -n shop", "resume -n shop", "resume"],

  async run({ args: [object], options }, output, clients) {
    const { context } = clients.cluster;
    const target = await resolveTarget(object, options.namespace, clients);
    const actionClients = await clients.forAction(target);
    const plan = await planResume(actionClients, target);
    const { waiting, dueWrites, stillPausedBy } = plan;
    for (const line of plan.preview) output.note(line);
    const outcome = await resumeTarget(actionClients, plan);
    output.outcome({ context, target, paused: false, waiting, dueWrites, stillPausedBy }, outcome);
    for (const other of stillPausedBy) {
      output.note(`To resume ${describeTarget(other)}: ${resumeCommand(other, options)}`);
    }
    return EXIT.ok;
  },
};
