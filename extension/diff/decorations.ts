import * as vscode from "vscode";
import type { Documents } from "../documents/documents";
import { type DriftMark, MARK_SEVERITIES, type MarkSeverity, marksFor } from "./marks";

const SETTING = "undrift.decorations";
const TYPING_PAUSE_MS = 250;
const COLOURS: Record<MarkSeverity, string> = {
  error: "editorError.foreground",
  warning: "editorWarning.foreground",
  info: "editorInfo.foreground",
};

/** Draws the drift marks in the visible editors, as decorations at the ends of lines. */
export class DriftDecorations implements vscode.Disposable {
  readonly #types = new Map(MARK_SEVERITIES.map((severity) => [severity, decorationType(severity)]));
  readonly #drawn = new WeakMap<vscode.TextEditor, { marks: DriftMark[]; signature: string }>();
  readonly #documents: Documents;
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;

  constructor(documents: Documents) {
    this.#documents = documents;
    this.#subscriptions = [
      documents.onDidChangeManifestStates(() => this.#timer ?? this.#drawAll()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.#drawAll()),
      vscode.workspace.onDidChangeConfiguration(
        (change) => change.affectsConfiguration(SETTING) && this.#drawAll(),
      ),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (!documents.isMarked(document)) return;
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => this.#drawAll(), TYPING_PAUSE_MS);
      }),
    ];
  }

  /** For tests, since VS Code has no way to read decorations back. */
  drawnIn(editor: vscode.TextEditor): readonly DriftMark[] {
    return this.#drawn.get(editor)?.marks ?? [];
  }

  dispose(): void {
    clearTimeout(this.#timer);
    vscode.Disposable.from(...this.#subscriptions, ...this.#types.values()).dispose();
  }

  #drawAll(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const editor of vscode.window.visibleTextEditors) this.#draw(editor);
  }

  #draw(editor: vscode.TextEditor): void {
    const { document } = editor;
    // VS Code moves the marks that are there along with an edit.
    if (this.#documents.isRendering(document)) return;
    const isOn =
      this.#documents.isMarked(document) &&
      vscode.workspace.getConfiguration("", document).get(SETTING, true);
    const marks = isOn ? marksFor(this.#documents.manifestStates(document)) : [];
    if (marks.length + this.drawnIn(editor).length === 0) return;
    // The version is included because an edit moves the decorations that were drawn.
    const signature = JSON.stringify([document.version, marks]);
    if (signature === this.#drawn.get(editor)?.signature) return;
    this.#drawn.set(editor, { marks, signature });

    for (const [severity, type] of this.#types) {
      const options = marks
        .filter((mark) => mark.severity === severity)
        .map(({ line, text }) => {
          const { end } = document.lineAt(Math.min(line, document.lineCount - 1)).range;
          return { range: new vscode.Range(end, end), renderOptions: { after: { contentText: text } } };
        });
      editor.setDecorations(type, options);
    }
  }
}

function decorationType(severity: MarkSeverity): vscode.TextEditorDecorationType {
  const color = new vscode.ThemeColor(COLOURS[severity]);
  return vscode.window.createTextEditorDecorationType({
    after: { color, margin: "0 0 0 3ch", fontStyle: "italic" },
    overviewRulerColor: color,
    overviewRulerLane: vscode.OverviewRulerLane.Right,
  });
}
