import type { Finding } from "./findings";
import type { AgentInfo, MemberAgent } from "./messages";

/** Each agent behind a status, whether there is one or several. */
export function membersOf(agent: AgentInfo): MemberAgent[] {
  return agent.members ?? [{ namespace: agent.namespace, agent }];
}

/** Ids are unique only within one agent, so a merged status puts each agent's namespace before them. */
export function mergedId(namespace: string, id: string): string {
  return `${namespace}: ${id}`;
}

/** The namespace of the agent that reported a finding. */
export function reporterOf({ id }: Finding, agent: AgentInfo): string {
  return (
    agent.members?.find(({ namespace }) => id.startsWith(mergedId(namespace, "")))?.namespace ??
    agent.namespace
  );
}
