import * as vscode from "vscode";
import { asSentence } from "../../shared/client/cluster/failures";
import { messageOf } from "../../shared/util/text";
import { escapeMarkup } from "./escape";

// Show every message through these functions, which escape text that comes from a cluster or a file.

type MessageSeverity = "information" | "warning" | "error";

const MAX_ONE_LINE_LENGTH = 50;

/** Resolves to the button that was pressed. A command need not wait for that. */
export async function showMessage(
  severity: MessageSeverity,
  message: string,
  ...actions: string[]
): Promise<string | undefined> {
  const { window } = vscode;
  // A notification with no button is cut off after one line.
  const buttons = actions.length > 0 || message.length <= MAX_ONE_LINE_LENGTH ? actions : ["Dismiss"];
  if (severity === "error") return await window.showErrorMessage(escapeMarkup(message), ...buttons);
  if (severity === "warning") return await window.showWarningMessage(escapeMarkup(message), ...buttons);
  return await window.showInformationMessage(escapeMarkup(message), ...buttons);
}

export function showError(error: unknown): void {
  if (!(error instanceof vscode.CancellationError)) void showMessage("error", asSentence(messageOf(error)));
}

export async function confirm(question: string, detail: readonly string[], button: string): Promise<boolean> {
  return (await ask(question, detail, button)) === button;
}

/** Shows a modal dialog, and resolves to the button that was pressed. */
export async function ask(
  question: string,
  detail: readonly string[],
  ...buttons: string[]
): Promise<string | undefined> {
  const options = { modal: true, detail: detail.map(escapeMarkup).join("\n") };
  return await vscode.window.showWarningMessage(escapeMarkup(question), options, ...buttons);
}

/** Throws a cancellation if the picker is dismissed. */
export async function pick<Value>(
  placeHolder: string,
  choices: readonly { label: string; description?: string; value: Value }[],
  options: Pick<vscode.QuickPickOptions, "ignoreFocusOut"> = {},
): Promise<Value> {
  const items = choices.map(({ label, description = "", value }) => ({
    label: escapeMarkup(label),
    description: escapeMarkup(description),
    value,
  }));
  const picked = await vscode.window.showQuickPick(items, {
    placeHolder,
    matchOnDescription: true,
    ...options,
  });
  if (!picked) throw new vscode.CancellationError();
  return picked.value;
}

/** Shows a notification while `work` runs. Its Cancel button aborts the signal. */
export async function withProgress<T>(
  title: string,
  work: (step: (message: string) => void, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const options = {
    location: vscode.ProgressLocation.Notification,
    title: escapeMarkup(title),
    cancellable: true,
  };
  return await vscode.window.withProgress(options, (progress, token) => {
    const cancelled = new AbortController();
    token.onCancellationRequested(() => cancelled.abort(new vscode.CancellationError()));
    return work((message) => progress.report({ message }), cancelled.signal);
  });
}
