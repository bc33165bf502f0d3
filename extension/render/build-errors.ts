import * as vscode from "vscode";
import type { RenderFailure } from "../../shared/manifests/render/rendered";
import { printable } from "../../shared/util/printable";

/** Puts each error of Kustomize and Helm into the Problems view, at the line that it is about. */
export function publishBuildErrors(
  collection: vscode.DiagnosticCollection,
  failures: readonly RenderFailure[],
): void {
  const distinct = new Map(failures.map((one) => [JSON.stringify([one.file, one.line, one.message]), one]));
  collection.clear();
  collection.set(
    [...distinct.values()].flatMap(
      ({ reason, message, file, line = 0 }): [vscode.Uri, vscode.Diagnostic[]][] => {
        const severity =
          reason === "BuildFailed" ? vscode.DiagnosticSeverity.Error : vscode.DiagnosticSeverity.Information;
        const diagnostic = new vscode.Diagnostic(
          new vscode.Range(line, 0, line, Number.MAX_SAFE_INTEGER),
          printable(message),
          severity,
        );
        return file
          ? [[vscode.Uri.file(file), [Object.assign(diagnostic, { source: "Undrift", code: reason })]]]
          : [];
      },
    ),
  );
}
