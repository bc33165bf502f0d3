import type { DisplayState } from "../../shared/client/status/display";
import type { StatusView } from "../../shared/client/status/status-view";
import type { Finding, FindingAction } from "../../shared/protocol/findings";

export interface Icon {
  id: string;
  color?: string;
}

/** Worst first. Each has a shape of its own, so colour is never the only sign. */
export const STATE_ICONS: Record<DisplayState, Icon> = {
  error: { id: "error", color: "problemsErrorIcon.foreground" },
  blocked: { id: "circle-slash", color: "problemsErrorIcon.foreground" },
  drifted: { id: "warning", color: "problemsWarningIcon.foreground" },
  unconfirmed: { id: "question", color: "problemsWarningIcon.foreground" },
  pending: { id: "clock", color: "problemsInfoIcon.foreground" },
  "in-sync": { id: "pass", color: "testing.iconPassed" },
  inactive: { id: "info" },
};

export const PAUSE_ICON: Icon = { id: "debug-pause" };

/** The state whose icon stands for a whole section or lens. */
export function worstDisplayState(states: readonly DisplayState[]): DisplayState {
  return (Object.keys(STATE_ICONS) as DisplayState[]).find((state) => states.includes(state)) ?? "inactive";
}

export const ACTION_TITLES: Record<FindingAction, string> = {
  pause: "Pause",
  resume: "Resume",
  retry: "Retry",
  restart: "Restart Now",
  accept: "Accept Pods",
  promote: "Promote",
};

/**
 * The actions that the findings offer. An unknown one from a newer agent is ignored. An agent on this machine
 * writes nothing, so it has nothing to pause, resume or retry.
 */
export function actionsOf(findings: readonly Finding[], { live, status }: StatusView): FindingAction[] {
  const offered = live ? findings.flatMap((finding) => finding.actions ?? []) : [];
  return (Object.keys(ACTION_TITLES) as FindingAction[]).filter(
    (action) =>
      offered.includes(action) && (!status.agent.local || action === "restart" || action === "accept"),
  );
}
