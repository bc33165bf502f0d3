import assert from "node:assert/strict";
import * as vscode from "vscode";
import { name, publisher } from "../../package.json";
import { lineOf, run } from "./editor";
import { eventually } from "./lab";

export function marksOf(document) {
  const { inline } = vscode.extensions.getExtension(`${publisher}.${name}`).exports;
  return inline.decorations.drawnIn(
    vscode.window.visibleTextEditors.find((one) => one.document === document),
  );
}

/** Waits for a mark at the end of the line that holds `text`. */
export function mark(document, text, pattern) {
  return eventually(() => {
    const marks = marksOf(document);
    assert.match(
      marks.find(({ line }) => line === lineOf(document, text))?.text ?? JSON.stringify(marks),
      pattern,
    );
    assert.ok(marks.some(({ line }) => line === lineOf(document, text)));
  });
}

/** The two sides of the diff on show, which is then closed. */
export async function diff() {
  const { input } = await eventually(() => {
    const { activeTab } = vscode.window.tabGroups.activeTabGroup;
    assert.ok(activeTab.input instanceof vscode.TabInputTextDiff);
    return activeTab;
  });
  const sides = await Promise.all(
    [input.original, input.modified].map((uri) => vscode.workspace.openTextDocument(uri)),
  );
  const texts = sides.map((side) => side.getText());
  await run("workbench.action.closeActiveEditor");
  return texts;
}
