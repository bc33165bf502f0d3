import { Argument } from "commander";
import { planPromotion, promote as promoteChange } from "../../../shared/client/actions";
import type { Subcommand } from "../common/command";
import { CommandLineError } from "../common/command-line-error";
import { AGENT_OPTIONS, type CommonOptions, namespaceOption } from "../common/options";
import { EXIT } from "../common/output";
import { type KindAndName, parseKindAndName, resolveTarget } from "../common/target";

export const promote: Subcommand<CommonOptions, [KindAndName]> = {
  name: "promote",
  summary: "Let a change that waits for its canaries, or is held, go on to all workloads",
  arguments: [new Argument("<KIND/NAME>").argParser(parseKindAndName)],
  options: [namespaceOption("The source's namespace"), ...AGENT_OPTIONS],
  examples: ["promote secret/tls -n certs"],

  async run({ args: [object], options }, output, clients) {
    const target = await resolveTarget(object, options.namespace, clients);
    if (target.type !== "object")
      throw new CommandLineError("Name a Secret or a ConfigMap, such as secret/tls");
    const actionClients = await clients.forAction(target);
    const outcome = await promoteChange(actionClients, await planPromotion(actionClients, target.object));
    output.outcome({ context: clients.cluster.context, target }, outcome);
    return EXIT.ok;
  },
};
