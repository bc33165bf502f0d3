import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import type { Documents } from "../documents/documents";
import type { Lens, LensCommand } from "./lens";
import { lensesFor } from "./lenses";
import { notComparedLenses } from "./render-lenses";

/** VS Code drops a scheduled request when the editor loses focus, so an unanswered event is repeated after this. */
const REPEAT_EVENT_AFTER_MS = 4000;

export class ManifestCodeLensProvider implements vscode.CodeLensProvider, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.#changed.event;
  readonly #provided = new WeakMap<vscode.TextDocument, Lens[]>();
  readonly #documents: Documents;
  readonly #subscription: vscode.Disposable;
  #nextEventAt = 0;

  constructor(documents: Documents) {
    this.#documents = documents;
    this.#subscription = documents.onDidChangeManifestStates(() => this.#fireIfChanged());
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const lenses = this.#lensesOf(document);
    this.#provided.set(document, lenses);
    this.#nextEventAt = 0;
    return lenses.map(
      ({ line, command }) => new vscode.CodeLens(document.lineAt(line).range, withNoBreakSpace(command)),
    );
  }

  dispose(): void {
    vscode.Disposable.from(this.#subscription, this.#changed).dispose();
  }

  /**
   * Each event restarts VS Code's debounce, so a lens with a ticking age could hold every update back. One event
   * is enough until VS Code has asked, since it then gets the latest lenses.
   */
  #fireIfChanged(): void {
    if (performance.now() < this.#nextEventAt) return;
    const hasChanged = vscode.window.visibleTextEditors.some(({ document }) => {
      const provided = this.#provided.get(document);
      return provided && !isDeepStrictEqual(provided, this.#lensesOf(document));
    });
    if (!hasChanged) return;
    this.#nextEventAt = performance.now() + REPEAT_EVENT_AFTER_MS;
    this.#changed.fire();
  }

  #lensesOf(document: vscode.TextDocument): Lens[] {
    const documents = this.#documents;
    return [
      ...notComparedLenses(documents.notCompared(document)),
      ...lensesFor(document.uri.toString(), documents.manifestStates(document)),
      // The last rendering may be of a longer text.
    ].filter(({ line }) => line < document.lineCount);
  }
}

/** VS Code drops an ordinary space after an icon in a lens. */
export function withNoBreakSpace(command: LensCommand): LensCommand {
  return { ...command, title: command.title.replace(/^(\$\([\w~-]+\)) /, "$1\u00A0") };
}
