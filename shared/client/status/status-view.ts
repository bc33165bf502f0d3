import type { AgentStatus } from "../../protocol/status";
import { formatDuration } from "../../util/duration";

/** The agent's status, and how far it can be trusted now. */
export interface StatusView {
  /** The context or the address that it came from. */
  place: string;
  status: AgentStatus;
  live: boolean;
  /** The time since the agent's last message. */
  ageMs: number;
}

export function describeAge({ ageMs }: StatusView): string {
  return `last heard ${formatDuration(ageMs)} ago`;
}

/** How long ago a time on the agent's clock was. Our own clock may differ from it. */
export function timeSince(time: string, { status, ageMs }: StatusView): string {
  return formatDuration(Date.parse(status.at) - Date.parse(time) + ageMs || 0);
}
