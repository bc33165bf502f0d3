import { Argument } from "commander";
import { acceptPods } from "../../../shared/client/actions";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, type CommonOptions, namespaceOption } from "../common/options";
import { EXIT } from "../common/output";
import { type KindAndName, parseKindAndName, resolveObject } from "../common/target";

export const accept: Subcommand<CommonOptions, [KindAndName]> = {
  name: "accept",
  summary: "Keep a workload's pods as they are, although they are older than their config",
  arguments: [new Argument("<KIND/NAME>").argParser(parseKindAndName)],
  options: [namespaceOption("The workload's namespace"), ...AGENT_OPTIONS],
  examples: ["accept deployment/web -n shop"],

  async run({ args: [object], options }, output, clients) {
    const target = {
      type: "object",
      object: await resolveObject(object, options.namespace, clients),
    } as const;
    const outcome = await acceptPods(await clients.forAction(target), target.object);
    output.outcome({ context: clients.cluster.context, target }, outcome);
    return EXIT.ok;
  },
};
