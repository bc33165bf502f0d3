import type { StatusView } from "../../../shared/client/status/status-view";
import type { Finding } from "../../../shared/protocol/findings";

/** Adds the stale watchers that a finding depends on, so that a script can see that its state may be out of date. */
export function withStaleWatchers(finding: Finding, view: StatusView): Finding & { staleWatchers: string[] } {
  return { ...finding, staleWatchers: view.status.staleWatchersUnder(finding).map(({ id }) => id) };
}
