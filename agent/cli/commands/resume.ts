import { displayFinding } from "../../../shared/client/status/display";
import { type ActionTarget, describeTarget, findingsWaitingOn } from "../../../shared/client/status/target";
import { describeRef } from "../../../shared/kube/objects";
import type { Finding } from "../../../shared/protocol/findings";
import { messageOf } from "../../../shared/util/text";
import type { ClientFactory } from "../common/client-factory";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, type CommonOptions } from "../common/options";
import { EXIT, type Output } from "../common/output";
import { resolveTarget, TARGET_ARGUMENT, TARGET_NAMESPACE, type TargetArgs } from "../common/target";

export const resume: Subcommand<CommonOptions, TargetArgs> = {
  name: "resume",
  summary: "List what is waiting, then let the agent write again",
  arguments: [TARGET_ARGUMENT],
  options: [TARGET_NAMESPACE, ...AGENT_OPTIONS],
  examples: ["resume deployment/web -n shop", "resume -n shop", "resume"],

  async run({ args: [object], options }, output, clients) {
    const { context } = clients.cluster;
    const target = await resolveTarget(object, options.namespace, clients);
    const requests = await clients.requests({ forObject: object !== undefined });
    if (requests.whyNoControl) throw new Error(requests.whyNoControl);
    const waiting = await listWaiting(target, output, clients);
    await requests.resume(target);
    output.result({ context, target, paused: false, waiting }, [
      `Resumed ${describeTarget(target)} in ${context}.`,
    ]);
    return EXIT.ok;
  },
};

/** Returns null if the agent cannot be asked, because that must not prevent a resume. */
async function listWaiting(
  target: ActionTarget,
  output: Output,
  clients: ClientFactory,
): Promise<Finding[] | null> {
  try {
    const view = await clients.view();
    if (view.status.agent.fromEvents) throw new Error("You may not port-forward to the agent.");
    const waiting = findingsWaitingOn(view.status, target);
    for (const finding of waiting) {
      output.note(`Waiting: ${describeRef(finding.object)}: ${displayFinding(finding, view).summary}`);
    }
    return waiting;
  } catch (error) {
    output.note(`Cannot tell what is waiting. ${messageOf(error)}`);
    return null;
  }
}
