import type { ShownState } from "../../shared/client/status/view";
import type { Finding, FindingAction } from "../../shared/protocol/findings";

export interface Icon {
  id: string;
  color?: string;
}

/** Worst first. Each has a shape of its own, so colour is never the only sign. */
export const STATE_ICONS: Record<ShownState, Icon> = {
  error: { id: "error", color: "problemsErrorIcon.foreground" },
  blocked: { id: "circle-slash", color: "problemsErrorIcon.foreground" },
  drifted: { id: "warning", color: "problemsWarningIcon.foreground" },
  unconfirmed: { id: "question", color: "problemsWarningIcon.foreground" },
  pending: { id: "clock", color: "problemsInfoIcon.foreground" },
  "in-sync": { id: "pass", color: "testing.iconPassed" },
  inactive: { id: "info" },
};

/** A section or a lens looks like the worst thing in it. */
export function worstLook(looks: readonly ShownState[]): ShownState {
  return (Object.keys(STATE_ICONS) as ShownState[]).find((look) => looks.includes(look)) ?? "inactive";
}

export const ACTION_TITLES: Record<FindingAction, string> = {
  pause: "Pause",
  resume: "Resume",
  retry: "Retry",
  restart: "Restart Now",
};

/** An action from a newer agent is passed over. */
export function actionsOf(findings: readonly Finding[]): FindingAction[] {
  const offered = findings.flatMap((finding) => finding.actions ?? []);
  return (Object.keys(ACTION_TITLES) as FindingAction[]).filter((action) => offered.includes(action));
}
