import * as vscode from "vscode";
import type { Tree } from "../tree/tree";

/** The tree follows as the user types, and goes back if they give up. */
export async function filterByText(tree: Tree, given: unknown): Promise<void> {
  if (typeof given === "string") return tree.narrow({ text: given });
  const before = tree.filter.text;
  const typed = await vscode.window.showInputBox({
    prompt: "Show only the rows that hold all of these words",
    placeHolder: "A kind, namespace, name or state",
    value: before,
    validateInput: (text) => void tree.narrow({ text }),
  });
  tree.narrow({ text: typed ?? before });
}
