import { type Finding, worstState } from "../../../protocol/findings";
import { mergedId } from "../../../protocol/members";
import type { AgentInfo, MemberAgent, ResyncAnswer } from "../../../protocol/messages";
import { AgentStatus } from "../../../protocol/status";
import { expectedAnswers } from "../../../protocol/tokens";
import { type WatcherStatus, WHOLE_AGENT } from "../../../protocol/watchers";
import { entryOf } from "../../../util/maps";
import type { StatusView } from "../../status/status-view";
import { mergeRates } from "./merge-rates";
import type { ConnectionHealth } from "./status-source";

/** What is known of the agent in one namespace. */
export interface MemberStatus {
  namespace: string;
  health: ConnectionHealth;
  view: StatusView | undefined;
}

export function mergeStatus(members: readonly MemberStatus[]): AgentStatus {
  const statuses = members.flatMap(({ view }) => view?.status ?? []);
  const at =
    statuses
      .map((status) => status.at)
      .sort()
      .at(-1) ?? new Date().toISOString();
  return new AgentStatus({
    seq: 0,
    at,
    agent: mergeAgents(members.map(memberOf)),
    findings: members.flatMap(findingsOf),
    watchers: members.flatMap((member) => watchersOf(member, at)),
    rates: mergeRates(liveStatuses(members).map(({ rates }) => rates)),
    resyncs: mergeAnswers(members),
    activity: statuses.flatMap(({ activity }) => activity.all()).sort((a, b) => a.at.localeCompare(b.at)),
  });
}

/** Leaves out the old rates of unreachable agents, unless all are unreachable and the view says so. */
function liveStatuses(members: readonly MemberStatus[]): AgentStatus[] {
  const live = members.filter(({ view }) => view?.live);
  return (live.length > 0 ? live : members).flatMap(({ view }) => view?.status ?? []);
}

function memberOf({ namespace, health, view }: MemberStatus): MemberAgent {
  return { namespace, agent: view?.status.agent, problem: "problem" in health ? health.problem : undefined };
}

function mergeAgents(members: MemberAgent[]): AgentInfo {
  const agents = members.flatMap(({ agent }) => agent ?? []);
  const union = (of: (agent: AgentInfo) => string | string[]): string[] => [...new Set(agents.flatMap(of))];
  // An agent that has never been reached counts as not having the property.
  const all = (is: (agent: AgentInfo) => unknown): boolean =>
    members.every(({ agent }) => agent && is(agent));
  return {
    version: union(({ version }) => version).join(", "),
    namespace: members[0]?.namespace ?? "",
    startedAt: union(({ startedAt }) => startedAt).sort()[0] ?? "",
    features: union(({ features }) => features),
    scope: all(({ scope }) => scope) ? union(({ scope = [] }) => scope) : undefined,
    dryRun: all(({ dryRun }) => dryRun),
    paused: all(({ paused }) => paused),
    loaded: members.every(({ agent, problem }) => problem !== undefined || agent?.loaded),
    members,
  };
}

function findingsOf({ namespace, view }: MemberStatus): Finding[] {
  return Array.from(view?.status.findings.values() ?? [], (finding) => ({
    ...finding,
    id: mergedId(namespace, finding.id),
    watchers: (view?.live ? finding.watchers : [WHOLE_AGENT]).map((id) => mergedId(namespace, id)),
  }));
}

function watchersOf({ namespace, health, view }: MemberStatus, now: string): WatcherStatus[] {
  const unreachable: WatcherStatus = {
    id: WHOLE_AGENT,
    resource: WHOLE_AGENT,
    namespace,
    state: "stale",
    message: "problem" in health ? health.problem : undefined,
    since: view?.status.at ?? now,
    currentAt: view?.status.at,
    objects: 0,
    lists: 0,
    reconnects: 0,
    recentReconnects: [],
  };
  return (view?.live ? [...view.status.watchers.values()] : [unreachable]).map((watcher) => ({
    ...watcher,
    id: mergedId(namespace, watcher.id),
    agent: namespace,
  }));
}

function mergeAnswers(members: readonly MemberStatus[]): ResyncAnswer[] {
  const byToken = new Map<string, Map<string, ResyncAnswer>>();
  const single: ResyncAnswer[] = [];
  for (const { namespace, view } of members) {
    for (const answer of view?.status.resyncs ?? []) {
      if (expectedAnswers(answer.token) === 1) single.push(answer);
      else entryOf(byToken, answer.token, () => new Map()).set(namespace, answer);
    }
  }
  const joint = [...byToken].flatMap(([token, byAgent]) => {
    const answers = [...byAgent.values()].sort((a, b) => b.at.localeCompare(a.at));
    const [last] = answers;
    if (!last || answers.length < expectedAnswers(token)) return [];
    const message = Array.from(byAgent, ([namespace, answer]) => `${namespace}: ${answer.message}`).join(" ");
    return { ...last, outcome: worstState(answers.map(({ outcome }) => outcome)), message };
  });
  return [...single, ...joint].sort((a, b) => a.at.localeCompare(b.at));
}
