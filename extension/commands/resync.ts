import { describeTarget } from "../../shared/client/status/target";
import { waitForResyncAnswer } from "../../shared/client/stream/resync-answer";
import { isProblem } from "../../shared/protocol/findings";
import type { ResyncAnswer } from "../../shared/protocol/messages";
import { confirm, showMessage, withProgress } from "../ui/dialogs";
import type { CommandTarget } from "./command-target";

/** A resync restarts nothing that is current, so it asks first only if the object is a guess. */
export async function resync({
  session,
  target,
  warnings,
}: CommandTarget): Promise<ResyncAnswer | undefined> {
  const what = `${describeTarget(target, "all watchers")} in ${session.context}`;
  if (warnings.length > 0 && !(await confirm(`Resync ${what}?`, warnings, "Resync"))) return undefined;

  const answer = await withProgress(`Resyncing ${what}`, async (step, signal) => {
    step("sending the request");
    const token = await session.requests.resync(target);
    step("waiting for the agent");
    return waitForResyncAnswer(session.feed, token, { signal });
  });
  void showMessage(
    isProblem(answer.outcome) ? "warning" : "information",
    `Resynced in ${session.context}. ${answer.message}`,
  );
  return answer;
}
