import * as vscode from "vscode";
import { correctionOf } from "../../shared/manifests/lint/correction";
import type { Diagnostic } from "../../shared/manifests/lint/lint";
import { ReferenceLinter } from "../../shared/manifests/lint/lint-references";
import { referencesIn } from "../../shared/manifests/lint/references";
import { type Documents, MANIFEST_FILES } from "../documents/documents";
import { correctionsAt, fixesFor } from "../documents/fixes";
import { toDiagnostic } from "./diagnostics";
import { FixProvider, toCodeAction } from "./fix-provider";
import type { WorkspaceDeclarations } from "./workspace-declarations";

const DEBOUNCE_MS = 300;

/** Checks the names that open manifests give of other objects against the workspace, unsaved edits included. */
export class ReferenceDiagnostics implements vscode.CodeActionProvider, vscode.Disposable {
  readonly #collection = vscode.languages.createDiagnosticCollection("undrift-references");
  readonly #workspace: WorkspaceDeclarations;
  readonly #published = new WeakMap<vscode.TextDocument, { version: number; diagnostics: Diagnostic[] }>();
  readonly #documents: Documents;
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;

  constructor(documents: Documents, declarations: WorkspaceDeclarations) {
    this.#workspace = declarations;
    this.#documents = documents;
    const { workspace, languages } = vscode;
    const onChange = (document: vscode.TextDocument): void => {
      if (languages.match(MANIFEST_FILES, document)) this.#schedule();
    };
    this.#subscriptions = [
      declarations.onDidChange(() => this.#schedule()),
      workspace.onDidOpenTextDocument(onChange),
      workspace.onDidCloseTextDocument(onChange),
      workspace.onDidChangeTextDocument(({ document }) => onChange(document)),
      languages.registerCodeActionsProvider(MANIFEST_FILES, this, FixProvider.metadata),
    ];
    this.#schedule();
  }

  provideCodeActions(document: vscode.TextDocument, range: vscode.Range): vscode.CodeAction[] {
    const published = this.#published.get(document);
    return (published?.version === document.version ? published.diagnostics : [])
      .filter(({ span }) => span.start.line === range.start.line)
      .flatMap((diagnostic) => [
        ...correctionsAt([diagnostic], range.start.line),
        ...(diagnostic.manifest ? fixesFor(diagnostic.manifest, [diagnostic], []) : []),
      ])
      .map((fix) => toCodeAction(document, fix));
  }

  dispose(): void {
    clearTimeout(this.#timer);
    vscode.Disposable.from(this.#collection, ...this.#subscriptions).dispose();
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#publish(), DEBOUNCE_MS);
  }

  #publish(): void {
    const open = vscode.workspace.textDocuments
      .filter((document) => vscode.languages.match(MANIFEST_FILES, document))
      .map((document) => {
        const { manifests } = this.#documents.parse(document);
        const references = manifests.flatMap((manifest) =>
          referencesIn(manifest).map((reference) => ({ manifest, reference })),
        );
        return { document, file: document.uri.path, references };
      });
    // The workspace is not read until a manifest names something.
    const files = open.some(({ references }) => references.length > 0) && this.#workspace.files;
    this.#collection.clear();
    if (!files) return;
    const linter = new ReferenceLinter(files);
    for (const { document, file, references } of open) {
      const diagnostics = references.flatMap(({ manifest, reference }) =>
        linter
          .lint(file, reference)
          .map((lint) => ({ ...lint, manifest, correction: correctionOf(manifest, lint) })),
      );
      this.#published.set(document, { version: document.version, diagnostics });
      this.#collection.set(document.uri, diagnostics.map(toDiagnostic));
    }
  }
}
