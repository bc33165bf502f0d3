import type { AgentStatus } from "../../protocol/status";
import { mayBeBehind, type WatcherStatus, WHOLE_AGENT } from "../../protocol/watchers";
import { listOf } from "../../util/text";

export function staleWatchersOf(status: AgentStatus): WatcherStatus[] {
  return [...status.watchers.values()].filter(mayBeBehind);
}

/** `secrets watcher stale`, or undefined if there are none. */
export function describeStale(watchers: readonly WatcherStatus[]): string | undefined {
  const [first] = watchers;
  if (!first) return undefined;
  const unreachable = watchers.filter(({ resource }) => resource === WHOLE_AGENT);
  if (unreachable.length === watchers.length)
    return `agent in ${listOf(unreachable.map(({ agent = "" }) => agent))} out of reach`;
  const state = watchers.every((watcher) => watcher.state === first.state) ? first.state : "stale";
  return watchers.length === 1
    ? `${first.resource} watcher ${state}`
    : `${watchers.length} watchers ${state}`;
}

/** `secrets`, or `pods in shop (app=web) as shop/cleaner` */
export function watcherName({ resource, namespace, selector, identity, agent }: WatcherStatus): string {
  return [
    resource,
    namespace && `in ${namespace}`,
    selector && `(${selector})`,
    identity && `as ${accountName(identity)}`,
    // The placeholder for an unreachable agent already has that agent's namespace.
    agent && resource !== WHOLE_AGENT && `of the agent in ${agent}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** `system:serviceaccount:shop:cleaner` as `shop/cleaner`. */
export function accountName(identity: string): string {
  return identity.replace(/^system:serviceaccount:([^:]+):/, "$1/");
}
