import { isOptedIn, ROLLOUT } from "../../features/rollout/annotations";
import { operatorOf } from "../../features/rollout/operators";
import { describeRef, type ObjectRef } from "../../kube/objects";
import { resourceName } from "../../kube/resources";
import { membersOf } from "../../protocol/members";
import type { AgentStatus } from "../../protocol/status";
import type { Cluster } from "../cluster/cluster";
import { readObject } from "../cluster/live-object";
import { explainFeaturesOff } from "../status/absence";
import { watchesNamespace } from "../status/notices";
import type { ActionTarget } from "../status/target";
import { unheardAgents } from "./outcome";

/** Why no agent that can be heard would see an annotation on the target. Undefined if one would. */
export async function whyUnwatched(
  cluster: Cluster,
  status: AgentStatus,
  target: ActionTarget,
): Promise<string | undefined> {
  if (target.type === "agent") return undefined;
  const namespace = target.type === "object" ? target.object.namespace : target.namespace;
  const inScope = membersOf(status.agent).some(
    ({ agent, problem }) => agent && !problem && watchesNamespace(agent, namespace),
  );
  if (inScope && (target.type === "namespace" || (await watchesObject(cluster, status, target.object))))
    return undefined;

  const unheard = unheardAgents(status);
  const what =
    inScope && target.type === "object" ? describeRef(target.object) : `the namespace ${namespace}`;
  return [
    `No ${unheard.length > 0 ? "reachable " : ""}agent in ${cluster.context} watches ${what}.`,
    ...unheard,
    ...(inScope && target.type === "object"
      ? await explainMissingProfile(cluster, status, target.object)
      : []),
  ].join(" ");
}

/** For an object that has opted in to rollout, and whose kind no agent watches. */
async function explainMissingProfile(
  cluster: Cluster,
  { agent }: AgentStatus,
  object: ObjectRef,
): Promise<string[]> {
  const live = await readObject(cluster, object).catch(() => undefined);
  if (!isOptedIn(live?.metadata.annotations ?? {})) return [];
  const operator = operatorOf(object);
  const cause =
    explainFeaturesOff(agent, ["rollout"])?.message ??
    (operator
      ? `The agent needs a rollout profile for ${object.kind}; add ${operator} to the value profiles.`
      : `The agent needs a rollout profile for ${object.kind}, and the right to read that kind; write one with: undrift profile suggest ${object.kind.toLowerCase()}/${object.name} -n ${object.namespace}`);
  return [`Its ${ROLLOUT} does nothing.`, cause];
}

async function watchesObject(
  { discovery }: Cluster,
  status: AgentStatus,
  object: ObjectRef,
): Promise<boolean> {
  const resource = await discovery.resolve(object);
  const name = resourceName(resource);
  // A watcher whose CRD has only just been installed still goes by the name of its kind.
  const names = [name, name.replace(resource.plural, resource.kind)];
  return [...status.watchers.values()].some(
    (watcher) =>
      names.includes(watcher.resource) &&
      watcher.state !== "forbidden" &&
      !watcher.identity &&
      (!watcher.namespace || watcher.namespace === object.namespace) &&
      (!watcher.selector ||
        watcher.selector === `metadata.name=${object.name}` ||
        status.findings.mentioning(object).length > 0),
  );
}
