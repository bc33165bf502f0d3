import type { ObjectRef } from "../../kube/objects";
import { compareStates, type Finding, type FindingState, isProblem } from "../../protocol/findings";
import type { AgentInfo, Member } from "../../protocol/messages";
import type { AgentStatus } from "../../protocol/status";
import { mayBeBehind, type WatcherStatus, WHOLE_AGENT } from "../../protocol/watchers";
import { formatDuration } from "../../util/duration";
import { count, listOf } from "../../util/text";

/** The agent's status, and how far it can be trusted now. */
export interface StatusView {
  /** The context or the address that it came from. */
  place: string;
  status: AgentStatus;
  live: boolean;
  /** Since the agent was last heard. */
  ageMs: number;
}

/** `unconfirmed` is good news that may be out of date. */
export type ShownState = FindingState | "unconfirmed";

/** A finding in the words that may be shown. Every display goes through this, so none can overclaim. */
export interface Shown {
  state: ShownState;
  /** `label` and `doubt` together. */
  summary: string;
  label: string;
  message: string;
  details: readonly string[];
  /** Why it may be out of date. */
  doubt?: string;
}

export function show(finding: Finding, view: StatusView): Shown {
  const doubt = doubtAbout(finding, view);
  const { state, summary: label, message, details = [] } = doubt ? withoutInSyncClaim(finding) : finding;
  return { state, summary: doubt ? `${label} · ${doubt}` : label, label, message, details, doubt };
}

function withoutInSyncClaim(
  finding: Finding,
): Pick<Finding, "summary" | "message" | "details"> & { state: ShownState } {
  const { state, reason, mirrors } = finding;
  if (state === "in-sync") {
    const message = "Nothing was wrong when this was last seen, but that may have changed.";
    return { state: "unconfirmed", summary: "Unconfirmed", message };
  }
  // The summary of such a source counts its mirrors, and "1 of 3 not in sync" claims that two are.
  return mirrors && mirrors.inSync < mirrors.total ? { ...finding, summary: reason } : finding;
}

function doubtAbout(finding: Finding, view: StatusView): string | undefined {
  if (!view.live) return describeAge(view);
  if (view.status.agent.fromEvents) return "from an Event";
  const lags = (id: string): boolean => {
    const watcher = view.status.watchers.get(id);
    return watcher !== undefined && mayBeBehind(watcher);
  };
  // A redraw asks this of every finding, and seldom is a watcher behind.
  return finding.watchers.some(lags) ? describeStale(view.status.staleWatchersUnder(finding)) : undefined;
}

/** For a display that writes the state out, and need not say "unconfirmed" twice. */
export function besideState({ state, summary, doubt = summary }: Shown): string {
  return state === "unconfirmed" ? doubt : summary;
}

export function describeAge({ ageMs }: StatusView): string {
  return `last heard ${formatDuration(ageMs)} ago`;
}

/** `secrets watcher stale`, or undefined if there are none. */
export function describeStale(watchers: readonly WatcherStatus[]): string | undefined {
  const [first] = watchers;
  if (!first) return undefined;
  const unheard = watchers.filter(({ resource }) => resource === WHOLE_AGENT);
  if (unheard.length === watchers.length)
    return `agent in ${listOf(unheard.map(({ agent = "" }) => agent))} out of reach`;
  const state = watchers.every((watcher) => watcher.state === first.state) ? first.state : "stale";
  return watchers.length === 1
    ? `${first.resource} watcher ${state}`
    : `${watchers.length} watchers ${state}`;
}

export function laggingWatchers(status: AgentStatus): WatcherStatus[] {
  return [...status.watchers.values()].filter(mayBeBehind);
}

/** How long ago a time on the agent's clock was. Our own clock may differ from it. */
export function timeSince(time: string, { status, ageMs }: StatusView): string {
  return formatDuration(Date.parse(status.at) - Date.parse(time) + ageMs || 0);
}

/** A mirror's problem is not counted again if its source's finding already reports one. */
export function problemsIn(status: AgentStatus): Finding[] {
  const isReported = ({ parent, feature }: Finding): boolean =>
    parent !== undefined &&
    status
      .findingsOn(parent)
      .some((above) => above.feature === feature && !above.parent && isProblem(above.state));
  return [...status.findings.values()].filter((finding) => isProblem(finding.state) && !isReported(finding));
}

export function worstFirst(a: Finding, b: Finding): number {
  return (
    compareStates(a.state, b.state) ||
    compareText(a.object.namespace, b.object.namespace) ||
    compareText(a.object.name, b.object.name) ||
    compareText(a.id, b.id)
  );
}

function compareText(a = "", b = ""): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

export function watches({ scope }: AgentInfo, namespace: string | undefined): boolean {
  return !namespace || !scope || scope.includes(namespace);
}

/** What a reader must know about the agent before believing anything else. */
export function noticesFor(agent: AgentInfo): string[] {
  const { loaded, paused, dryRun, scope, local, fromEvents, members } = agent;
  const where = scope && (scope.length > 3 ? count(scope.length, "namespace") : listOf(scope));
  if (fromEvents) {
    return [
      `You may not port-forward to the agent, so this is only what its Events report in ${where}.`,
      "Events expire, usually after an hour, so an older problem is missing here. Resync an object to ask about it.",
    ];
  }
  const notices = local
    ? [
        "Observing from this machine: Undrift writes nothing, and shows what is out of date now.",
        "With no record of earlier changes, it judges pods by their stamps and ages.",
        where && `It sees only ${where}.`,
        local.unread.length > 0 &&
          `You may not read ${listOf(local.unread, 6)}, so nothing is known of those.`,
      ]
    : [
        paused && "The agent is paused: it reports, but writes nothing.",
        dryRun && "The agent only observes: it reports, but writes nothing.",
        where && `${members ? "The agents watch" : "The agent watches"} only ${where}.`,
        ...(members ?? []).map((member) => noticeOfMember(member, agent)),
      ];
  return [!loaded && "The agent is still loading, so this is not everything yet.", ...notices].filter(
    (notice) => typeof notice === "string",
  );
}

function noticeOfMember({ namespace, agent, problem }: Member, all: AgentInfo): string | undefined {
  const subject = `The agent in ${namespace}`;
  if (problem)
    return `${subject} is out of reach, so its findings are ${agent ? "unconfirmed" : "missing"}. ${problem}`;
  if (agent?.paused && !all.paused) return `${subject} is paused: it reports, but writes nothing.`;
  return agent?.dryRun && !all.dryRun
    ? `${subject} only observes: it reports, but writes nothing.`
    : undefined;
}

type Absence = Pick<Shown, "summary" | "message">;

/** Why the agent has nothing to say about an object. `features` are those that its manifest asks for. */
export function absenceOf(
  { namespace }: Pick<ObjectRef, "namespace">,
  features: readonly string[],
  view: StatusView,
): Absence {
  const { members = [] } = view.status.agent;
  const member = members.find(({ agent }) => namespace && agent && watches(agent, namespace));
  const agent = member?.agent ?? view.status.agent;
  const lagging = laggingWatchers(view.status).filter(
    (watcher) => !member || watcher.agent === member.namespace,
  );
  const doubt = view.live ? describeStale(lagging) : describeAge(view);
  const unheard = member ? undefined : members.find((each) => !each.agent);
  if (unheard) {
    const message = `The agent in ${unheard.namespace} may watch it, but has not been heard.`;
    return { summary: `Unknown · ${doubt}`, message };
  }

  const limit = limitOf(agent, namespace, features);
  if (limit) return limit;
  if (!agent.loaded && view.live) {
    return { summary: "The agent is loading", message: "The agent has not read the whole cluster yet." };
  }
  const { summary, message } = silenceOf(agent, view.place);
  return doubt
    ? { summary: `${summary} · ${doubt}`, message: `${message} This may be out of date: ${doubt}.` }
    : { summary, message };
}

function limitOf(
  agent: AgentInfo,
  namespace: string | undefined,
  features: readonly string[],
): Absence | undefined {
  const { scope = [], local, fromEvents } = agent;
  if (!watches(agent, namespace)) {
    const only = `only ${listOf(scope, 10)}`;
    return local || fromEvents
      ? { summary: "Namespace not read", message: `Undrift reads ${only}. Name more namespaces to see them.` }
      : {
          summary: "Namespace not watched",
          message: `The agent watches ${only}, as its --namespaces flag says.`,
        };
  }
  const off = listOf(features.filter((feature) => !agent.features.includes(feature)));
  if (!off) return undefined;
  return local
    ? { summary: "Needs the agent", message: `Only an installed agent reports on ${off}.` }
    : {
        summary: `The agent runs without ${off}`,
        message: `The agent runs without ${off}, as its --features flag says.`,
      };
}

function silenceOf({ fromEvents, local }: AgentInfo, place: string): Absence {
  if (fromEvents) {
    const message =
      "No recent Event reports a problem with it, which does not mean that it is current. Resync it to ask the agent.";
    return { summary: "No recent problem reported", message };
  }
  const causes = `it is not in ${place}, or the live object has no annotation that gives Undrift work`;
  if (local?.unread.length) {
    return { summary: `Not seen in ${place}`, message: `Either you may not read it, or ${causes}.` };
  }
  return {
    summary: `Not tracked in ${place}`,
    message: `The agent has no finding for it. Either ${causes}.`,
  };
}
