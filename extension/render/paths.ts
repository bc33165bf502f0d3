import * as vscode from "vscode";

/** A file's path as the tools and the layout have it: absolute, with forward slashes. */
export function pathOf(uri: vscode.Uri): string {
  return uri.scheme === "file" ? uri.fsPath.replaceAll("\\", "/") : uri.path;
}

export function workspaceRoots(): string[] {
  return vscode.workspace.workspaceFolders?.map(({ uri }) => pathOf(uri)) ?? [];
}
