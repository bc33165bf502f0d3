import * as v from "valibot";
import * as vscode from "vscode";
import { describeRef } from "../../shared/kube/objects";
import { editFor } from "../authoring/fix-provider";
import { landingAt, type ManifestState } from "../documents/manifest-state";
import { explanationUri } from "../explain/explanation-provider";
import { pick } from "../ui/dialogs";
import { type Services, subjectOf } from "./subject";

const InFile = v.object({ uri: v.string(), line: v.number() });

export async function explain(services: Services, given: unknown): Promise<void> {
  const opened = await vscode.workspace.openTextDocument(explanationUri(await subjectOf(services, given)));
  const document = await vscode.languages.setTextDocumentLanguage(opened, "undrift-explanation");
  const showing = vscode.window.visibleTextEditors.find(
    (editor) => editor.document.uri.scheme === document.uri.scheme,
  );
  const hasNeighbour = vscode.window.tabGroups.activeTabGroup.tabs.length > 0;
  const viewColumn =
    showing?.viewColumn ?? (hasNeighbour ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active);
  await vscode.window.showTextDocument(document, { viewColumn, preview: true, preserveFocus: true });
}

/** The edit is planned again, since the text may have changed after the lens was drawn. */
export async function applyFix(services: Services, place: unknown, id: unknown): Promise<void> {
  const { document, reading } = await readingAt(services, place);
  const fix = reading?.fixes.find((candidate) => candidate.id === id);
  if (!fix) throw new Error("That fix no longer applies to the manifest.");
  if (!(await vscode.workspace.applyEdit(editFor(document, fix))))
    throw new Error("The file cannot be edited.");
}

export async function chooseMatch(services: Services, place: unknown): Promise<void> {
  const { document, reading } = await readingAt(services, place);
  const match = reading && (landingAt(reading, v.parse(InFile, place).line) ?? reading).match;
  if (!match || !("candidates" in match)) return;
  const choices = match.candidates.map((object) => ({ label: describeRef(object), value: object }));
  const object = await pick("Which object does this manifest describe?", choices);
  await services.documents.choose(document, object, match.type === "chosen" ? match.object : undefined);
}

async function readingAt(
  { documents }: Services,
  place: unknown,
): Promise<{ document: vscode.TextDocument; reading?: ManifestState }> {
  const { uri, line } = v.parse(InFile, place);
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
  return { document, reading: documents.readAt(document, line) };
}
