import * as vscode from "vscode";
import { Diagnostics } from "./authoring/diagnostics";
import { FixProvider } from "./authoring/fix-provider";
import { registerHelp } from "./authoring/help-provider";
import { ReferenceDiagnostics } from "./authoring/reference-diagnostics";
import { TriggerTests } from "./authoring/trigger-tests";
import { registerTriggerHelp } from "./authoring/triggers/help-provider";
import { registerRoleAction } from "./authoring/triggers/role-provider";
import { WorkspaceDeclarations } from "./authoring/workspace-declarations";
import { registerCommands } from "./commands";
import { Connection } from "./connection/connection";
import { ExtensionSettings } from "./connection/settings";
import { Documents, MANIFEST_FILES } from "./documents/documents";
import { EditorFeatures } from "./editor-features";
import { HistoryProvider } from "./history/history-provider";
import { RatesController } from "./rates/controller";
import { StatusBar } from "./status-bar/status-bar";
import { StatusTreeProvider } from "./tree/tree-provider";

export function activate(context: vscode.ExtensionContext): object | undefined {
  const connection = new Connection(
    new ExtensionSettings(context.workspaceState),
    context.asAbsolutePath("dist/agent.js"),
  );
  const documents = new Documents(
    connection,
    context.workspaceState,
    context.asAbsolutePath("dist/render-worker.js"),
  );
  const inline = new EditorFeatures(connection, documents);
  const tree = new StatusTreeProvider(connection);
  const rates = new RatesController(connection, documents, context.extensionUri);
  const declarations = new WorkspaceDeclarations(documents);
  const history = new HistoryProvider(connection);
  const triggerTests = new TriggerTests(documents);
  const statusBar = new StatusBar(connection);

  context.subscriptions.push(
    connection,
    documents,
    inline,
    tree,
    statusBar,
    rates,
    triggerTests,
    history,
    new Diagnostics(documents),
    declarations,
    new ReferenceDiagnostics(documents, declarations),
    registerTriggerHelp(declarations),
    registerRoleAction(documents),
    registerHelp(),
    vscode.languages.registerCodeActionsProvider(
      MANIFEST_FILES,
      new FixProvider(documents),
      FixProvider.metadata,
    ),
    ...registerCommands(
      { connection, declarations, documents, history, rates, tree, triggerTests },
      context.extension,
    ),
  );

  // VS Code gives a test no way to read a tree or a status bar item, so they are exported in test mode only.
  return context.extensionMode === vscode.ExtensionMode.Test ? { tree, statusBar, rates, inline } : undefined;
}
