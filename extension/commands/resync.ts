import { describeTarget } from "../../shared/client/status/target";
import { isProblem } from "../../shared/protocol/findings";
import type { ResyncAnswer } from "../../shared/protocol/messages";
import { confirm, showMessage, withProgress } from "../ui/dialogs";
import type { CommandTarget } from "./command-target";
import { loadActions } from "./control";

/** A resync restarts nothing that is current, so it asks first only if the object is a guess. */
export async function resync({
  session,
  target,
  warnings,
}: CommandTarget): Promise<ResyncAnswer | undefined> {
  const what = `${describeTarget(target, "all watchers")} in ${session.context}`;
  if (warnings.length > 0 && !(await confirm(`Resync ${what}?`, warnings, "Resync"))) return undefined;

  const actions = await loadActions();
  const { answer, message, warning } = await withProgress(`Resyncing ${what}`, (_, signal) =>
    actions.resync(session, target, { signal }),
  );
  void showMessage(
    warning || isProblem(answer.outcome) ? "warning" : "information",
    warning ? `${message} ${warning}` : message,
  );
  return answer;
}
