import { findKind } from "../../shared/client/cluster/kinds";
import { describeTarget, type Target, waitingOn } from "../../shared/client/status/target";
import { show } from "../../shared/client/status/view";
import { answerTo } from "../../shared/client/stream/answer";
import { describeRef } from "../../shared/kube/objects";
import { type Finding, isProblem } from "../../shared/protocol/findings";
import { messageOf } from "../../shared/util/text";
import { type Invocation, UsageError } from "./invocation";
import { EXIT, type ExitCode, type Output } from "./output";
import type { Session } from "./session";

export async function resync(invocation: Invocation, output: Output, session: Session): Promise<ExitCode> {
  const { context } = session.cluster;
  const target = await targetOf(invocation, session);
  const subject = `${describeTarget(target, "all watchers")} in ${context}`;
  // If nobody could hear the answer, it is better not to ask.
  // A local agent ends with this command, so its answer is all that comes of the request.
  const waits = invocation.wait || invocation.observe;
  if (waits) await session.connect();

  const token = await (await session.requests()).resync(target);
  if (!waits) {
    output.result({ context, target, token }, [`Requested a resync of ${subject}.`]);
    return EXIT.ok;
  }
  const { outcome, message, at } = await answerTo(session.feed, token, { timeoutMs: invocation.timeoutMs });
  output.result({ context, target, token, outcome, message, at }, [`Resynced in ${context}. ${message}`]);
  return isProblem(outcome) ? EXIT.failed : EXIT.ok;
}

export async function pause(invocation: Invocation, output: Output, session: Session): Promise<ExitCode> {
  const { context } = session.cluster;
  const target = await targetOf(invocation, session);
  await (await session.requests()).pause(target);
  output.result({ context, target, paused: true }, [`Paused ${describeTarget(target)} in ${context}.`]);
  return EXIT.ok;
}

export async function resume(invocation: Invocation, output: Output, session: Session): Promise<ExitCode> {
  const { context } = session.cluster;
  const target = await targetOf(invocation, session);
  const requests = await session.requests();
  if (requests.whyNoControl) throw new Error(requests.whyNoControl);
  const waiting = await listWaiting(target, output, session);
  await requests.resume(target);
  output.result({ context, target, paused: false, waiting }, [
    `Resumed ${describeTarget(target)} in ${context}.`,
  ]);
  return EXIT.ok;
}

/** Null if the agent cannot be asked, which must not stand in the way of a resume. */
async function listWaiting(target: Target, output: Output, session: Session): Promise<Finding[] | null> {
  try {
    const view = await session.view();
    if (view.status.agent.fromEvents) throw new Error("You may not port-forward to the agent.");
    const waiting = waitingOn(view.status, target);
    for (const finding of waiting) {
      output.note(`Waiting: ${describeRef(finding.object)}: ${show(finding, view).summary}`);
    }
    return waiting;
  } catch (error) {
    output.note(`Cannot tell what is waiting. ${messageOf(error)}`);
    return null;
  }
}

async function targetOf({ object, namespace }: Invocation, session: Session): Promise<Target> {
  if (!object) return namespace ? { type: "namespace", namespace } : { type: "agent" };
  const { apiVersion, kind, namespaced } = await findKind(session.cluster, object.kind);
  if (namespaced && !namespace)
    throw new UsageError(`Say which namespace holds ${kind} ${object.name}, with -n`);
  if (apiVersion === "v1" && kind === "Namespace") return { type: "namespace", namespace: object.name };
  return {
    type: "object",
    object: { apiVersion, kind, ...(namespaced && { namespace }), name: object.name },
  };
}
