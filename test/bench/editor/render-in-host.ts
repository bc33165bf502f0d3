// Runs in the extension host.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { until } from "../../lab/wait";
import { blocking, handover, ID, PATIENCE, percentiles, report } from "./measure";

const EDITS = 20;
const CASES = [
  ["a base of two overlays", "7-overlays/base/service.yaml", "targetPort"],
  ["a patch that Flux applies", "7-overlays/prod/memory.yaml", "memory"],
  ["a chart's values", "8-chart/values.yaml", "cpu"],
];

export async function run() {
  const { inline, tree } = await vscode.extensions.getExtension(ID).activate();
  await until(() => tree.getChildren().length > 0, PATIENCE);
  // VS Code loads its own support for the language with the first YAML file.
  await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ language: "yaml" }));
  await sleep(10_000);

  for (const [name, file, key] of CASES) {
    let editor;
    await blocking(`opening ${name}`, async () => {
      editor = await vscode.window.showTextDocument(vscode.Uri.file(join(handover.workspace, file)));
      const titles = () =>
        inline.lenses.provideCodeLenses(editor.document).map(({ command }) => command.title);
      await until(() => titles().some((title) => /match/.test(title)), PATIENCE);
    });
    const { document } = editor;
    const { lineNumber, text } = document.lineAt(
      document.positionAt(document.getText().indexOf(`${key}:`)).line,
    );
    const times = [];
    await blocking(`editing ${name}`, async () => {
      // Each edit turns the mark on or off, and has a text that was never rendered before.
      for (let n = 1; n <= EDITS; n++) {
        const isMarked = n % 2 === 1;
        const startedAt = performance.now();
        const line = `${isMarked ? text.replace(/\d+/, String(7000 + n)) : text} # ${n}`;
        await editor.edit((edit) => edit.replace(document.lineAt(lineNumber).range, line));
        while (inline.decorations.drawnIn(editor).length > 0 !== isMarked) {
          if (performance.now() - startedAt > PATIENCE.timeout)
            throw new Error(`The marks of ${file} did not change.`);
          await sleep(5);
        }
        times.push(performance.now() - startedAt);
        await sleep(500);
      }
    });
    report(`edit to marks: ${name}`, percentiles(times));
    await vscode.commands.executeCommand("workbench.action.revertAndCloseActiveEditor");
  }
}
