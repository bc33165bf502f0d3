import * as v from "valibot";
import * as vscode from "vscode";
import { showMessage } from "../ui/dialogs";

const Failure = v.object({
  reason: v.string(),
  message: v.string(),
  file: v.optional(v.string()),
  line: v.optional(v.number(), 0),
});
const CURED_BY_SETTINGS = ["ToolMissing", "RemoteNotAllowed", "TimedOut"];

/** Says why a file was not compared, and goes to the cause. */
export async function showNotCompared(arg: unknown): Promise<void> {
  const { reason, message, file, line } = v.parse(Failure, arg);
  void showMessage(
    "information",
    message,
    ...(CURED_BY_SETTINGS.includes(reason) ? ["Open Settings"] : []),
  ).then(
    (button) =>
      button === "Open Settings" &&
      vscode.commands.executeCommand("workbench.action.openSettings", "undrift.render"),
  );
  if (file)
    await vscode.window.showTextDocument(vscode.Uri.file(file), {
      selection: new vscode.Range(line, 0, line, 0),
    });
}
