import { Argument } from "commander";
import { checkRestart, restart as restartObject } from "../../../shared/client/actions";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, type CommonOptions, namespaceOption } from "../common/options";
import { EXIT } from "../common/output";
import { type KindAndName, parseKindAndName, resolveObject } from "../common/target";

export const restart: Subcommand<CommonOptions, [KindAndName]> = {
  name: "restart",
  summary: "Restart a workload now, with your own rights",
  arguments: [new Argument("<KIND/NAME>").argParser(parseKindAndName)],
  options: [namespaceOption("The workload's namespace"), ...AGENT_OPTIONS],
  examples: ["restart deployment/web -n shop", "restart sts db -n shop"],

  async run({ args: [typed], options }, output, clients) {
    const object = await resolveObject(typed, options.namespace, clients);
    const target = { type: "object", object } as const;
    const actionClients = await clients.forAction(target);
    await checkRestart(actionClients, object);
    output.outcome({ context: clients.cluster.context, target }, await restartObject(actionClients, object));
    return EXIT.ok;
  },
};
