import * as vscode from "vscode";
import { type Documents, toRange } from "../documents/documents";
import { correctionsAt, type Fix } from "../documents/fixes";
import { toDiagnostic } from "./diagnostics";

/** Offers a manifest's fixes wherever the cursor is in it. */
export class FixProvider implements vscode.CodeActionProvider {
  static readonly metadata = { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] };
  readonly #documents: Documents;

  constructor(documents: Documents) {
    this.#documents = documents;
  }

  provideCodeActions(document: vscode.TextDocument, range: vscode.Range): vscode.CodeAction[] {
    const fixes = this.#documents
      .manifestStates(document)
      .filter(({ manifest }) => toRange(manifest.span).intersection(range))
      .flatMap((state) => state.fixes);
    const here = fixes.filter(({ diagnostic }) => diagnostic?.span.start.line === range.start.line);
    // Two fixes of one key have the same title, so only the one at the cursor is offered.
    const elsewhere = fixes.filter((fix) => !here.some(({ key }) => key === fix.key));
    const corrections = correctionsAt(this.#documents.parse(document).diagnostics, range.start.line);
    return [...corrections, ...here, ...elsewhere].map((fix) => toCodeAction(document, fix));
  }
}

export function toCodeAction(
  document: vscode.TextDocument,
  fix: Pick<Fix, "title" | "edit" | "diagnostic">,
): vscode.CodeAction {
  return {
    title: fix.title,
    kind: vscode.CodeActionKind.QuickFix,
    edit: editFor(document, fix),
    diagnostics: fix.diagnostic && [toDiagnostic(fix.diagnostic)],
    isPreferred: true,
  };
}

export function editFor(document: vscode.TextDocument, { edit }: Pick<Fix, "edit">): vscode.WorkspaceEdit {
  const workspaceEdit = new vscode.WorkspaceEdit();
  workspaceEdit.replace(document.uri, toRange(edit), edit.text);
  return workspaceEdit;
}
