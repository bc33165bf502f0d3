import * as vscode from "vscode";
import type { Tree } from "../tree/tree";

/** Filters the tree as the user types, and restores the old filter if they cancel. */
export async function filterByText(tree: Tree, arg: unknown): Promise<void> {
  if (typeof arg === "string") return tree.narrow({ text: arg });
  const before = tree.filter.text;
  const typed = await vscode.window.showInputBox({
    prompt: "Show only the rows that hold all of these words",
    placeHolder: "A kind, namespace, name or state",
    value: before,
    validateInput: (text) => void tree.narrow({ text }),
  });
  tree.narrow({ text: typed ?? before });
}
