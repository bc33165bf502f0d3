import { setTimeout as sleep } from "node:timers/promises";
import { describeRef, type KubeObject, type ObjectRef } from "../../kube/objects";
import { podTemplatePath } from "../../kube/workloads";
import { valueAt } from "../../util/values";
import { readObject } from "../cluster/live-object";
import { type ActionClients, EFFECT_TIMEOUT_MS, type Outcome } from "./outcome";

const POLL_MS = 250;

/** These have a pod template, but a change to it replaces no pod. */
const NEVER_REPLACE_PODS = ["Job", "CronJob", "ReplicaSet", "ReplicationController"];

/** Throws if the object cannot be restarted. Call it before asking the user to confirm. */
export async function checkRestart({ cluster }: ActionClients, object: ObjectRef): Promise<void> {
  const what = describeRef(object);
  // A Secret has no pod template, and reading it would fetch its data.
  const live = object.kind === "Secret" ? undefined : await readObject(cluster, object);
  if (!live && object.kind !== "Secret") throw new Error(`There is no ${what} in ${cluster.context}.`);
  if (!podTemplatePath(live)) throw new Error(`${what} has no pod template, so it cannot be restarted.`);
  if (NEVER_REPLACE_PODS.includes(object.kind)) {
    throw new Error(
      `${what} cannot be restarted, because a ${object.kind} does not replace its pods when its template changes.`,
    );
  }
  if (valueAt(live, ["spec", "paused"]) === true) {
    throw new Error(
      `The rollout of ${what} is paused, so a restart would replace no pod. Resume the rollout first.`,
    );
  }
}

/** Stamps the pod template, and waits until the workload's controller has seen that. */
export async function restart({ cluster, requests }: ActionClients, object: ObjectRef): Promise<Outcome> {
  await requests.restart(object);
  const deadline = performance.now() + EFFECT_TIMEOUT_MS;
  let live = await readObject(cluster, object);
  while (live && isBehind(live) && performance.now() < deadline) {
    await sleep(POLL_MS);
    live = await readObject(cluster, object);
  }
  const what = `${describeRef(object)} in ${cluster.context}`;
  const warning = whyNoPodIsReplaced(live);
  return warning
    ? { message: `Changed the pod template of ${what}.`, warning }
    : { message: `Began to restart ${what}.` };
}

/** An Argo Rollout gives its observed generation as text. */
function isBehind(live: KubeObject): boolean {
  return !(
    Number(valueAt(live, ["status", "observedGeneration"])) >=
    Number(valueAt(live, ["metadata", "generation"]))
  );
}

function whyNoPodIsReplaced(live: KubeObject | undefined): string | undefined {
  if (!live) return "It has since been deleted.";
  if (valueAt(live, ["spec", "replicas"]) === 0)
    return "It is scaled to zero, so there is no pod to replace.";
  if (valueAt(live, ["spec", "updateStrategy", "type"]) === "OnDelete") {
    return "Its update strategy is OnDelete, so Kubernetes replaces a pod only when that pod is deleted.";
  }
  return isBehind(live) ? "Its controller has not reported that it saw the change." : undefined;
}
