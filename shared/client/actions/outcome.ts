import type { AgentStatus } from "../../protocol/status";
import type { Cluster } from "../cluster/cluster";
import type { AgentRequests } from "../requests";
import type { StatusFeed } from "../stream/feed";

/** What an action works with. */
export interface ActionClients {
  cluster: Cluster;
  feed: StatusFeed;
  requests: AgentRequests;
}

export interface Outcome {
  /** What is known to have happened. */
  message: string;
  /** Why the action is not known to have had its effect. Absent if the effect was observed. */
  warning?: string;
}

/** How long an action waits for the agent to be heard, and then for its effect to show. */
export const EFFECT_TIMEOUT_MS = 15_000;

/** The current and whole status, or a sentence on why there is none. It does not wait for a reconnect. */
export function hearAgent(feed: StatusFeed): Promise<AgentStatus | string> {
  return new Promise((resolve) => {
    const finish = (result: AgentStatus | string): void => {
      clearTimeout(timer);
      unsubscribe();
      resolve(result);
    };
    const check = (): void => {
      const { health, view } = feed;
      if ("problem" in health) finish(health.problem);
      else if (view?.status.agent.fromEvents) finish("You may not port-forward to the agent.");
      else if (view?.live && view.status.agent.loaded) finish(view.status);
    };
    const timer = setTimeout(
      () => finish(feed.view ? "The agent is still loading." : "The agent has not answered."),
      EFFECT_TIMEOUT_MS,
    );
    const unsubscribe = feed.onChange(check);
    check();
  });
}

/** Whether the agent's status comes to show an effect in time. */
export function observes(feed: StatusFeed, hasEffect: (status: AgentStatus) => boolean): Promise<boolean> {
  return feed
    .until(
      ({ live, status }) => (live && hasEffect(status)) || undefined,
      AbortSignal.timeout(EFFECT_TIMEOUT_MS),
    )
    .catch(() => false);
}

export const NO_EFFECT_SEEN = "The agent has not reported the change. One of its watchers may be behind.";

/** Sentences on those of several agents that are out of reach. */
export function unheardAgents({ agent }: AgentStatus): string[] {
  return (agent.members ?? []).flatMap(({ namespace, problem }) =>
    problem ? `The agent in ${namespace} is out of reach. ${problem}` : [],
  );
}

/** The agent's own words for an object's state. */
export function summarize(findings: readonly { summary: string }[]): string {
  return findings.map(({ summary }) => summary).join("; ");
}
