import * as vscode from "vscode";
import { createSandbox, diagnoseScripts } from "../../shared/client/script-diagnostics";
import type { Diagnostic } from "../../shared/manifests/lint/lint";
import { printable } from "../../shared/util/printable";
import { type Documents, MANIFEST_FILES, toRange } from "../documents/documents";

const DEBOUNCE_MS = 300;

/** Keeps the Problems view current for open manifests. It needs no cluster. */
export class Diagnostics implements vscode.Disposable {
  readonly #collection = vscode.languages.createDiagnosticCollection("undrift");
  readonly #edited = new Set<vscode.TextDocument>();
  readonly #sandbox = createSandbox(__dirname);
  readonly #documents: Documents;
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;

  constructor(documents: Documents) {
    this.#documents = documents;
    this.#subscriptions = [
      vscode.workspace.onDidOpenTextDocument((document) => this.#schedule(document)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => this.#schedule(document)),
      vscode.workspace.onDidCloseTextDocument((document) => {
        this.#edited.delete(document);
        this.#collection.delete(document.uri);
      }),
    ];
    for (const document of vscode.workspace.textDocuments) this.#schedule(document);
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#sandbox.close();
    vscode.Disposable.from(this.#collection, ...this.#subscriptions).dispose();
  }

  #schedule(document: vscode.TextDocument): void {
    if (!vscode.languages.match(MANIFEST_FILES, document)) return;
    this.#edited.add(document);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#publish(), DEBOUNCE_MS);
  }

  #publish(): void {
    for (const document of this.#edited) void this.#check(document);
    this.#edited.clear();
  }

  async #check(document: vscode.TextDocument): Promise<void> {
    const { version, uri } = document;
    const { manifests, diagnostics } = this.#documents.parse(document);
    this.#collection.set(uri, diagnostics.map(toDiagnostic));
    const ofScripts = await diagnoseScripts(manifests, this.#sandbox);
    if (ofScripts.length > 0 && document.version === version && !document.isClosed)
      this.#collection.set(uri, [...diagnostics, ...ofScripts].map(toDiagnostic));
  }
}

export function toDiagnostic({ span, severity, code, message }: Diagnostic): vscode.Diagnostic {
  const { Error: error, Warning: warning, Hint: hint, Information } = vscode.DiagnosticSeverity;
  // A file that is too large must fail `undrift check`, but in the editor the user has nothing to fix.
  const level = code === "FileTooLarge" ? Information : { error, warning, hint }[severity];
  return Object.assign(new vscode.Diagnostic(toRange(span), printable(message), level), {
    source: "Undrift",
    code,
  });
}
