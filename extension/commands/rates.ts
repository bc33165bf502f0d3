import { basename } from "node:path";
import * as vscode from "vscode";
import { auditTables } from "../../shared/rates/audit/tables";
import {
  countingYaml,
  parseServiceAccount,
  type ServiceAccountRef,
} from "../../shared/rates/server/flow-schemas";
import { listOf } from "../../shared/util/text";
import { MANIFEST_FILES } from "../documents/documents";
import { accountUses } from "../rates/lens";
import { withProgress } from "../ui/dialogs";
import type { CommandContext } from "./command-context";
import { agentTarget } from "./command-target";

const AUDIT_TABLE_LIMITS = { detailed: 10, rows: 500 };

/** Shows the rates in audit logs, with no cluster. It asks for the files unless the command's arguments name them. */
export async function readAuditLog({ rates }: CommandContext, args: unknown[]): Promise<void> {
  const named = args.flat().filter((file) => file instanceof vscode.Uri);
  const options = { canSelectMany: true, title: "Read Audit Log", openLabel: "Read" };
  const files = named.length > 0 ? named : await vscode.window.showOpenDialog(options);
  if (!files) throw new vscode.CancellationError();

  const paths = [...new Set(files.map(({ fsPath }) => fsPath))];
  const names = listOf(paths.map((path) => basename(path)));
  const { logFile, readAuditLogs } = await import("../../shared/rates/audit/read-logs");
  const report = await withProgress(`Reading ${names}`, (_, signal) =>
    readAuditLogs(paths.map(logFile), signal),
  );
  rates.showReport(`Rates in ${names}`, {
    heading: `Request rates in ${names}`,
    notices: report.warnings,
    charts: [],
    tables: auditTables(report, AUDIT_TABLE_LIMITS),
  });
}

/** Opens the FlowSchemas in a new file. They change how the API server sorts requests, so a person applies them. */
export async function countRequests(ctx: CommandContext, name: unknown): Promise<void> {
  const { cluster } = agentTarget(ctx).session;
  const account = (typeof name === "string" && parseServiceAccount(name)) || (await askForAccount(ctx));
  const { planCountingIn } = await import("../../shared/rates/server/flow-control");
  const content = countingYaml(account, await planCountingIn(cluster, account));
  await vscode.window.showTextDocument(
    await vscode.workspace.openTextDocument({ language: "yaml", content }),
  );
}

async function askForAccount(ctx: CommandContext): Promise<ServiceAccountRef> {
  const text = await vscode.window.showInputBox({
    prompt: "The ServiceAccount whose requests the API server should count",
    placeHolder: "NAMESPACE/NAME",
    value: accountAtCursor(ctx),
    validateInput: (typed) => (parseServiceAccount(typed) ? undefined : "Write it as NAMESPACE/NAME."),
  });
  const account = parseServiceAccount(text ?? "");
  if (!account) throw new vscode.CancellationError();
  return account;
}

function accountAtCursor({ documents }: CommandContext): string | undefined {
  const editor = vscode.window.activeTextEditor;
  if (!editor || !vscode.languages.match(MANIFEST_FILES, editor.document)) return undefined;
  const state = documents.manifestStateAt(editor.document, editor.selection.active.line);
  const [use] = accountUses(state ? [state.manifest] : []);
  return use && `${use.namespace ?? ""}/${use.name}`;
}
