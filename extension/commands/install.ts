import * as vscode from "vscode";
import { describeFailure } from "../../shared/client/cluster/failures";
import { parseAgentNamespaces } from "../../shared/client/cluster/namespaces";
import { describeRef, type ObjectRef } from "../../shared/kube/objects";
import type { Connection } from "../connection/connection";
import type { Cluster } from "../connection/session";
import { confirm, pick, showMessage, withProgress } from "../ui/dialogs";
import { contextQuickPickItems } from "./connect";

/** Asks for the context, unless a key binding or a script names one. */
export function installAgent(connection: Connection, root: vscode.Uri, named: unknown): Promise<void> {
  return withCluster(connection, named, async (cluster, installer) => {
    const agentNamespace = await pickAgentNamespace(connection);
    const values = await pickValues();
    const assets = await withProgress("Packing the agent", () => installer.readChartAssets(root.fsPath));
    const method = await pick(`How should the agent get to ${cluster.context}?`, [
      { label: "Apply the manifests", description: "after showing them", value: "apply" },
      { label: "Save the manifests", description: "for GitOps", value: "save" },
    ]);
    if (method === "save")
      return save(installer.toYaml(await installer.renderChecked(assets, agentNamespace, values ?? "")));

    const plan = await withProgress(`Checking ${cluster.context}`, () =>
      installer.planInstall(cluster, assets, agentNamespace, values),
    );
    await preview(installer.toPreview(plan.rendered));
    const question = installer.describeInstall(plan, cluster.context);
    // A modal dialog would keep the user from reading the manifests.
    if (!(await showMessage("warning", `${question}?`, "Install"))) return;
    const resumed = await withProgress(question, () => installer.install(cluster, plan));
    void showMessage(
      "information",
      `Installed Undrift in ${cluster.context}. It shows here once its pod runs.${describeResumed(resumed)}`,
    );
    // Reconnecting stops a local observer, which would hide the new agent.
    connection.disconnect(cluster.context);
    await connection.connect(cluster.context);
  });
}

export function uninstallAgent(connection: Connection, named: unknown): Promise<void> {
  return withCluster(connection, named, async (cluster, installer) => {
    const { context } = cluster;
    const agentNamespace = await pickAgentNamespace(connection);
    const plan = await withProgress(`Checking ${context}`, () =>
      installer.planUninstall(cluster, agentNamespace),
    );
    const question = `Uninstall Undrift from the namespace ${plan.namespace} of ${context}`;
    if (!(await confirm(`${question}?`, [installer.WHAT_REMAINS], "Uninstall"))) return;
    const resumed = await withProgress(question, () => installer.uninstall(cluster, plan));
    connection.disconnect(context);
    void showMessage("information", `Uninstalled Undrift from ${context}.${describeResumed(resumed)}`);
  });
}

function describeResumed(deployments: readonly ObjectRef[]): string {
  return deployments.map((deployment) => ` Resumed ${describeRef(deployment)}.`).join("");
}

type Installer = typeof import("../../shared/install");

async function withCluster(
  connection: Connection,
  named: unknown,
  work: (cluster: Cluster, installer: Installer) => Promise<void>,
): Promise<void> {
  const context =
    typeof named === "string"
      ? named
      : await pick(
          "Choose the agent's cluster",
          await contextQuickPickItems(connection, connection.contexts.active),
        );
  const cluster = await connection.openCluster(context);
  if (!cluster) return;
  const installer = await import("../../shared/install");
  try {
    await work(cluster, installer);
  } catch (error) {
    if (error instanceof vscode.CancellationError) throw error;
    // This context need not be the active one, which the error message would otherwise name.
    if (!(error instanceof installer.PreflightError)) throw new Error(describeFailure(error, context));
    void confirm(error.message, error.lines, "OK");
  } finally {
    cluster.close();
  }
}

async function pickAgentNamespace({ agentNamespace }: Connection): Promise<string> {
  const names = parseAgentNamespaces(agentNamespace);
  if (names.length === 1) return names[0];
  return await pick(
    "Choose the agent's namespace",
    names.map((name) => ({ label: name, value: name })),
  );
}

/** Returns the text of a values file, or undefined to use the stored values or the defaults. */
async function pickValues(): Promise<string | undefined> {
  const fromFile = await pick("Which settings should the agent have?", [
    { label: "The defaults", description: "or on an upgrade, those that it has", value: false },
    { label: "A values file...", description: "in the format of the Helm chart", value: true },
  ]);
  if (!fromFile) return undefined;
  const [file] = (await vscode.window.showOpenDialog({ filters: { YAML: ["yaml", "yml"] } })) ?? [];
  if (!file) throw new vscode.CancellationError();
  return (await vscode.workspace.openTextDocument(file)).getText();
}

async function preview(content: string): Promise<void> {
  const scheme = "undrift-install";
  const provider = vscode.workspace.registerTextDocumentContentProvider(scheme, {
    provideTextDocumentContent: () => content,
  });
  // The query keeps an earlier preview from being shown in its place.
  const uri = vscode.Uri.from({ scheme, path: "undrift.yaml", query: String(Date.now()) });
  try {
    await vscode.window.showTextDocument(uri);
  } finally {
    provider.dispose();
  }
}

async function save(manifests: string): Promise<void> {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const file = await vscode.window.showSaveDialog({
    defaultUri: folder && vscode.Uri.joinPath(folder, "undrift.yaml"),
  });
  if (!file) return;
  await vscode.workspace.fs.writeFile(file, Buffer.from(manifests));
  void showMessage("information", `Saved ${vscode.workspace.asRelativePath(file)}. No cluster was changed.`);
}
