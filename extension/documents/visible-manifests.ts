import * as vscode from "vscode";
import { type Documents, MANIFEST_FILES } from "./documents";
import type { ClusterObjectRef } from "./live-objects";
import { type ManifestState, objectsToRead } from "./manifest-state";

/** Waits this long after typing or scrolling, so that passing names cause no requests. */
const PAUSE_MS = 600;
const MARGIN_LINES = 40;
const MAX_PER_EDITOR = 20;

/** Keeps watches on the live objects of the manifests that are visible, and on no others. */
export class VisibleManifests implements vscode.Disposable {
  readonly #documents: Documents;
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;

  constructor(documents: Documents) {
    this.#documents = documents;
    const { window, workspace } = vscode;
    const afterPause = (document: vscode.TextDocument): void => {
      if (!vscode.languages.match(MANIFEST_FILES, document)) return;
      clearTimeout(this.#timer);
      this.#timer = undefined;
      this.#schedule();
    };
    this.#subscriptions = [
      documents.onDidChangeManifestStates(() => this.#schedule()),
      window.onDidChangeVisibleTextEditors(() => this.#schedule()),
      window.onDidChangeTextEditorVisibleRanges(({ textEditor }) => afterPause(textEditor.document)),
      workspace.onDidChangeTextDocument(({ document }) => afterPause(document)),
      workspace.onDidSaveTextDocument(
        (document) => vscode.languages.match(MANIFEST_FILES, document) && documents.live.refresh(),
      ),
    ];
  }

  dispose(): void {
    clearTimeout(this.#timer);
    vscode.Disposable.from(...this.#subscriptions).dispose();
    void this.#documents.live.follow([]);
  }

  #schedule(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      void this.#documents.live.follow(
        vscode.window.visibleTextEditors.flatMap((editor) => this.#objectsVisibleIn(editor)),
      );
    }, PAUSE_MS);
  }

  #objectsVisibleIn({ document, visibleRanges }: vscode.TextEditor): ClusterObjectRef[] {
    if (!this.#documents.isMarked(document)) return [];
    const distanceOf = (from: number, to: number): number =>
      Math.min(...visibleRanges.map(({ start, end }) => Math.max(0, start.line - to, from - end.line)));
    const near = this.#documents
      .manifestStates(document)
      .map((state) => {
        const { start, end } = state.manifest.span;
        return { state, distance: distanceOf(start.line, end.line) };
      })
      .filter(({ distance }) => distance <= MARGIN_LINES)
      .sort((a, b) => a.distance - b.distance)
      .map(({ state }) => state);
    const objectsOf = (state: ManifestState): ClusterObjectRef[] => {
      const cluster = this.#documents.clusterOf(state.connection);
      return cluster ? objectsToRead(state).map((object) => ({ cluster, object })) : [];
    };
    // Rendering has its own limit, since one line may be a part of many objects.
    return [
      ...near
        .filter(({ rendered }) => !rendered)
        .flatMap(objectsOf)
        .slice(0, MAX_PER_EDITOR),
      ...near.filter(({ rendered }) => rendered).flatMap(objectsOf),
    ];
  }
}
