import * as vscode from "vscode";
import type { StatusTreeProvider } from "../tree/tree-provider";

/** Filters the tree as the user types, and restores the old filter if they cancel. */
export async function filterByText(tree: StatusTreeProvider, arg: unknown): Promise<void> {
  if (typeof arg === "string") return tree.setFilter({ text: arg });
  const before = tree.filter.text;
  const typed = await vscode.window.showInputBox({
    prompt: "Show only the rows that hold all of these words",
    placeHolder: "A kind, namespace, name or state",
    value: before,
    validateInput: (text) => void tree.setFilter({ text }),
  });
  tree.setFilter({ text: typed ?? before });
}
