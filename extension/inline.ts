import * as vscode from "vscode";
import type { Connection } from "./connection/connection";
import { Decorations } from "./diff/decorations";
import { DriftView } from "./diff/drift-diff-provider";
import { type Documents, MANIFEST_FILES } from "./documents/documents";
import { VisibleManifests } from "./documents/visible-manifests";
import { ExplanationProvider } from "./explain/explanation-provider";
import { LensProvider } from "./lenses/code-lens-provider";

/** Everything that shows the cluster's state at a manifest, or opens from there. */
export class Inline implements vscode.Disposable {
  readonly decorations: Decorations;
  readonly lenses: LensProvider;
  readonly #parts: vscode.Disposable;
  #lensRegistration: vscode.Disposable | undefined;

  constructor(connection: Connection, documents: Documents) {
    const lenses = new LensProvider(documents);
    this.lenses = lenses;
    const drift = new DriftView(connection, documents);
    this.decorations = new Decorations(documents);
    this.#parts = vscode.Disposable.from(
      lenses,
      drift,
      this.decorations,
      vscode.commands.registerCommand("undrift.showDrift", (subject: unknown) => drift.show(subject)),
      new ExplanationProvider(connection),
      new VisibleManifests(documents),
    );
    // The provider that registers last has its lenses first, and the state must come before Test Trigger.
    queueMicrotask(() => {
      this.#lensRegistration = vscode.languages.registerCodeLensProvider(MANIFEST_FILES, lenses);
    });
  }

  dispose(): void {
    this.#lensRegistration?.dispose();
    this.#parts.dispose();
  }
}
