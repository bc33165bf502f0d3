import { displayFinding } from "../../shared/client/status/display";
import { worstFirst } from "../../shared/client/status/problems";
import { describeTarget, findingsWaitingOn } from "../../shared/client/status/target";
import { describeRef } from "../../shared/kube/objects";
import { confirm, showMessage, withProgress } from "../ui/dialogs";
import type { CommandTarget, ObjectCommandTarget } from "./command-target";

const MAX_WAITING_LISTED = 15;

export function pause(command: CommandTarget): Promise<void> {
  const detail = ["Undrift will stop writing there at once, and go on reporting."];
  const labels = { verb: "Pause", done: "Paused", detail };
  return confirmAndWrite(command, labels, () => command.session.requests.pause(command.target));
}

export function resume(command: CommandTarget): Promise<void> {
  const labels = { verb: "Resume", done: "Resumed", detail: describeWaiting(command) };
  return confirmAndWrite(command, labels, () => command.session.requests.resume(command.target));
}

export function retry(command: ObjectCommandTarget): Promise<void> {
  const detail = ["Undrift will go on replacing its outdated pods, one at a time."];
  const labels = { verb: "Retry", done: "Asked to retry", detail };
  return confirmAndWrite(command, labels, () => command.session.requests.retry(command.target.object));
}

export function restart(command: ObjectCommandTarget): Promise<void> {
  const detail = ["Its pods will be replaced, as with kubectl rollout restart, even if they are current."];
  const labels = { verb: "Restart", done: "Began to restart", detail };
  return confirmAndWrite(command, labels, () => command.session.requests.restart(command.target.object));
}

async function confirmAndWrite(
  { session, target, warnings }: CommandTarget,
  { verb, done, detail }: { verb: string; done: string; detail: string[] },
  write: () => Promise<void>,
): Promise<void> {
  const what = `${describeTarget(target)} in ${session.context}`;
  if (!(await confirm(`${verb} ${what}?`, [...warnings, ...detail], verb))) return;
  await withProgress(`${verb} ${what}`, write);
  void showMessage("information", `${done} ${what}.`);
}

function describeWaiting({ session: { feed }, target }: CommandTarget): string[] {
  const { view } = feed;
  if (!view?.live) return ["Undrift cannot tell what is waiting, because it has no connection to the agent."];
  if (view.status.agent.fromEvents)
    return ["Undrift cannot tell what is waiting, because the agent records no Events on what is paused."];
  const waiting = findingsWaitingOn(view.status, target).sort(worstFirst);
  const unreachable = (view.status.agent.members ?? [])
    .filter(({ problem }) => problem)
    .map(({ namespace }) => `The agent in ${namespace} is out of reach, so more may be waiting there.`);
  if (waiting.length === 0) return unreachable.length > 0 ? unreachable : ["Nothing is waiting."];
  const hidden = waiting.length - MAX_WAITING_LISTED;
  return [
    "Undrift may start on these at once:",
    ...waiting
      .slice(0, MAX_WAITING_LISTED)
      .map((finding) => `${describeRef(finding.object)}: ${displayFinding(finding, view).summary}`),
    ...(hidden > 0 ? [`and ${hidden} more`] : []),
    ...unreachable,
  ];
}
