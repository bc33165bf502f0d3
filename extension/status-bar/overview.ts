import { noticesFor } from "../../shared/client/status/notices";
import { problemsIn } from "../../shared/client/status/problems";
import type { StatusView } from "../../shared/client/status/status-view";
import { describeAge } from "../../shared/client/status/status-view";
import { describeStale, staleWatchersOf } from "../../shared/client/status/watchers";
import { count } from "../../shared/util/text";
import type { ConnectionState } from "../connection/connection-state";

/** The overall state in a few words, for the status bar and the top of the tree. */
export interface Overview {
  icon: string;
  text: string;
  /** Whole sentences that a reader should see before the rest. */
  notices: string[];
  /** Zero unless the data is live. */
  problems: number;
  command: "undrift.connect" | "undrift.reconnect" | typeof SHOW_TREE;
}

const SHOW_TREE = "undrift.status.focus";
const NOTHING_TRACKED =
  "Nothing is tracked yet. Objects appear once they have a Reflector, Reloader or undrift.dev annotation.";

export function overviewOf(connection: ConnectionState): Overview {
  const offline = { icon: "debug-disconnect", problems: 0 };
  if (!connection) return { ...offline, text: "Undrift", notices: [], command: "undrift.connect" };

  const { context, health, view } = connection;
  const withContext = (state: string): string => `Undrift (${context}): ${state}`;
  if (view?.live) {
    const { state, ...rest } = liveOverview(view);
    const { loaded, fromEvents } = view.status.agent;
    const isEmpty = loaded && !fromEvents && view.status.findings.size === 0;
    const notices = [...noticesFor(view.status.agent), ...(isEmpty ? [NOTHING_TRACKED] : [])];
    return { ...rest, text: withContext(state), notices, command: SHOW_TREE };
  }
  if (!("problem" in health)) {
    return {
      ...offline,
      icon: "loading~spin",
      text: withContext("connecting"),
      notices: [],
      command: SHOW_TREE,
    };
  }
  const isStopped = health.state === "stopped";
  return {
    ...offline,
    text: withContext(view ? describeAge(view) : "not connected"),
    notices: [health.problem, isStopped ? "Run Undrift: Reconnect to go on." : "Undrift keeps trying."],
    command: isStopped ? "undrift.reconnect" : SHOW_TREE,
  };
}

function liveOverview({ status }: StatusView): { icon: string; state: string; problems: number } {
  const { loaded, paused, dryRun, fromEvents } = status.agent;
  const problems = problemsIn(status).length;
  if (fromEvents) {
    return problems > 0
      ? { icon: "warning", problems, state: `${count(problems, "problem")} reported` }
      : { icon: "question", problems, state: "no recent problem reported" };
  }
  const stale = describeStale(staleWatchersOf(status));
  const pending = [...status.findings.values()].filter(
    ({ state, parent }) => state === "pending" && !parent,
  ).length;

  const alerts = [problems > 0 && count(problems, "problem"), stale, !loaded && "loading"].filter(Boolean);
  const quiet = pending > 0 ? `${pending} pending` : status.findings.size > 0 ? "in sync" : "nothing tracked";
  const modes = [paused && "paused", dryRun && "observing only"].filter(Boolean);
  const icon =
    problems > 0 || stale ? "warning" : paused ? "debug-pause" : pending > 0 || !loaded ? "clock" : "pass";
  return { icon, problems, state: [...(alerts.length > 0 ? alerts : [quiet]), ...modes].join(", ") };
}
