import type { PodDifference } from "../../protocol/finding-fields";
import type { Finding } from "../../protocol/findings";
import { entryOf } from "../../util/maps";
import { listOf } from "../../util/text";
import { type StatusView, timeSince } from "./status-view";

// What a finding says of a workload's pods, in words.

const MAX_PODS_LISTED = 10;

/** `pod bus-2 differs`. Undefined if the agent names no pod, which release 0.1.0 never does. */
export function describeDifferingPods({ podDifferences = [] }: Finding, most: number): string | undefined {
  const pods = [...new Set(podDifferences.flatMap(({ pods }) => pods))].sort();
  if (pods.length === 0) return undefined;
  return pods.length === 1 ? `pod ${pods[0]} differs` : `pods ${listOf(pods, most)} differ`;
}

/** The differences, grouped by the pods that have them. `subject` is `Pod bus-2 differs`, or empty. */
export function differencesByPods({
  podDifferences = [],
}: Finding): { subject: string; differences: PodDifference[] }[] {
  const groups = new Map<string, { subject: string; differences: PodDifference[] }>();
  for (const difference of podDifferences) {
    const pods = difference.pods.toSorted();
    const names = listOf(pods, MAX_PODS_LISTED);
    const subject = names && (pods.length === 1 ? `Pod ${names} differs` : `Pods ${names} differ`);
    entryOf(groups, pods.join(), () => ({ subject, differences: [] })).differences.push(difference);
  }
  return [...groups.values()];
}

/** `2 min ago for ConfigMap nginx`. Undefined unless the agent has restarted the workload. */
export function describeLastRestart({ lastAction }: Finding, view: StatusView): string | undefined {
  if (lastAction?.action !== "reloaded" || !lastAction.at) return undefined;
  const sources = listOf(
    lastAction.sources.map(({ kind, name }) => `${kind} ${name}`),
    2,
  );
  return `${timeSince(lastAction.at, view)} ago${sources && ` for ${sources}`}`;
}
