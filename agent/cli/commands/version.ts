import { describeFailure } from "../../../shared/client/cluster/failures";
import { VERSION } from "../../../shared/util/version";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS } from "../common/options";
import { EXIT } from "../common/output";

export const version: Subcommand = {
  name: "version",
  summary: "The version of this program, and of each agent that can be reached",
  options: AGENT_OPTIONS,
  examples: ["version", "version -o json"],

  async run(_input, output, clients) {
    const agents: { namespace: string; version: string }[] = [];
    try {
      const { agent } = (await clients.connect()).status;
      if (agent.fromEvents) throw new Error("You may not port-forward to the agent.");
      for (const member of agent.members ?? [{ namespace: agent.namespace, agent }]) {
        if (member.agent) agents.push({ namespace: member.namespace, version: member.agent.version });
        else output.note(`The version of the agent in ${member.namespace} is not known. ${member.problem}`);
      }
    } catch (error) {
      output.note(`The agent's version is not known. ${describeFailure(error, clients.context ?? "")}`);
    }
    output.result({ client: VERSION, agents }, [
      `Client version: ${VERSION}`,
      ...agents.map((agent) => `Agent version: ${agent.version}, in ${agent.namespace}`),
    ]);
    return EXIT.ok;
  },
};
