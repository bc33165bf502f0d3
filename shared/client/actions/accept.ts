import { PODS_ACCEPTED_AT } from "../../features/reload/annotations";
import { describeRef, type ObjectRef } from "../../kube/objects";
import { isWorkloadKind } from "../../kube/workloads";
import type { AgentStatus } from "../../protocol/status";
import { type ActionClients, hearAgent, NO_EFFECT_SEEN, type Outcome, observes } from "./outcome";

/** Throws if the object has no pods to accept. Call it before asking the user to confirm. */
export function checkAcceptPods({ feed }: ActionClients, object: ObjectRef): void {
  const isReloaded = feed.view?.status.findingsOn(object).some(({ feature }) => feature === "reload");
  if (!isWorkloadKind(object.kind) && !isReloaded) {
    throw new Error(`${describeRef(object)} is not a workload, so it has no pods to accept.`);
  }
}

/** Accepts pods that are older than their config as they are. */
export async function acceptPods(clients: ActionClients, object: ObjectRef): Promise<Outcome> {
  const { cluster, feed, requests } = clients;
  const isOffered = (status: AgentStatus): boolean =>
    status.findingsOn(object).some(({ actions }) => actions?.includes("accept"));
  const status = await hearAgent(feed);
  checkAcceptPods(clients, object);
  const wasOffered = typeof status !== "string" && isOffered(status);
  await requests.acceptPods(object);

  const what = `${describeRef(object)} in ${cluster.context}`;
  const message = `Set ${PODS_ACCEPTED_AT} on ${what}.`;
  if (typeof status === "string") return { message, warning: `No agent has confirmed that. ${status}` };
  if (!wasOffered) return { message, warning: "The agent reported no pods there that could be accepted." };
  if (!(await observes(feed, (now) => !isOffered(now)))) return { message, warning: NO_EFFECT_SEEN };
  return { message: `Accepted the pods of ${what} as they are.` };
}
