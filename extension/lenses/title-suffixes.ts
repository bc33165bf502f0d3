import type { LiveState } from "../../shared/client/cluster/live-object";
import { describePause, pausesHolding, scopeOfPause } from "../../shared/client/status/pauses";
import { describeAge, type StatusView } from "../../shared/client/status/status-view";
import { describeStale, staleWatchersOf } from "../../shared/client/status/watchers";
import { isSameObject, type ObjectRef } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { formatDuration } from "../../shared/util/duration";

// What a lens adds to its title, after " · ", when its data may be old or the agent does not write.

export function readAgeSuffix(live: LiveState): string {
  const readAt = "readAt" in live ? live.readAt : undefined;
  const ageMs = Date.now() - (readAt ?? Number.POSITIVE_INFINITY);
  return ageMs > 90_000 ? ` · read ${formatDuration(ageMs)} ago` : "";
}

export function caveatSuffixes(findings: readonly Finding[], view: StatusView): string[] {
  if (!view.live) return [describeAge(view)];
  if (staleWatchersOf(view.status).length === 0) return [];
  const stale = describeStale([
    ...new Set(findings.flatMap((finding) => view.status.staleWatchersUnder(finding))),
  ]);
  return stale ? [stale] : [];
}

export function agentModeSuffixes({ status }: StatusView): string[] {
  const { paused, dryRun, loaded } = status.agent;
  return [!loaded && "agent loading", paused && "agent paused", dryRun && "observing only"].filter(
    (mode) => mode !== false,
  );
}

/** The pauses that hold any of the objects. `agentModeSuffixes` has that of the whole agent. */
export function pauseSuffixes(objects: readonly ObjectRef[], { status }: StatusView): string[] {
  const [only, second] = objects;
  const pauses = [...new Set(objects.flatMap((object) => pausesHolding(object, status)))].filter(
    (pause) => !status.agent.paused || scopeOfPause(pause, status) !== "agent",
  );
  return pauses.map((pause) =>
    !second && isSameObject(only, pause.object) ? "paused" : `${describePause(pause, status)} paused`,
  );
}
