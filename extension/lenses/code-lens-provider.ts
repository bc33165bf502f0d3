import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import type { Documents } from "../documents/documents";
import type { Lens, LensCommand } from "./lens";
import { lensesFor } from "./lenses";

export class ManifestCodeLensProvider implements vscode.CodeLensProvider, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.#changed.event;
  readonly #latest = new WeakMap<vscode.TextDocument, Lens[]>();
  readonly #documents: Documents;
  readonly #subscription: vscode.Disposable;

  constructor(documents: Documents) {
    this.#documents = documents;
    this.#subscription = documents.onDidChangeManifestStates(() => this.#fireIfChanged());
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    return this.#lensesOf(document).map(
      ({ line, command }) => new vscode.CodeLens(document.lineAt(line).range, withNoBreakSpace(command)),
    );
  }

  dispose(): void {
    vscode.Disposable.from(this.#subscription, this.#changed).dispose();
  }

  /** Each event restarts VS Code's debounce, so firing without a change could hold updates back for ever. */
  #fireIfChanged(): void {
    const changed = vscode.window.visibleTextEditors.filter(({ document }) => {
      const before = this.#latest.get(document);
      return before && !isDeepStrictEqual(before, this.#lensesOf(document));
    });
    if (changed.length > 0) this.#changed.fire();
  }

  #lensesOf(document: vscode.TextDocument): Lens[] {
    const lenses = lensesFor(
      document.uri.toString(),
      this.#documents.manifestStates(document),
      this.#documents.connectionStateFor(document),
    );
    this.#latest.set(document, lenses);
    return lenses;
  }
}

/** VS Code drops an ordinary space after an icon in a lens. */
function withNoBreakSpace(command: LensCommand): LensCommand {
  return { ...command, title: command.title.replace(/^(\$\([\w~-]+\)) /, "$1\u00A0") };
}
