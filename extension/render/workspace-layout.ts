import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit from "p-limit";
import * as vscode from "vscode";
import { parseManifests } from "../../shared/manifests/parse/parse";
import {
  type FileSummary,
  mergeSummaries,
  piecesToSummarize,
  summarizeFile,
} from "../../shared/manifests/render/file-summary";
import { AS_WRITTEN, Layout, type Placement, type Use } from "../../shared/manifests/render/layout";
import { decodeText } from "../../shared/util/decode";
import { entryOf } from "../../shared/util/maps";
import { pathOf, workspaceRoots } from "./paths";

const YAML_FILES = "**/*.{yaml,yml}";
/** An unsaved edit to such a file may change which files a build reads. */
const SHAPES_LAYOUT =
  /^(?:resources|bases|patches\w*):|^kind: *["']?(?:Kustomization|Component|Application|HelmRelease)\b/m;
const MAX_FILES = 20_000;
const MAX_BYTES = 2 ** 20;
const READS_AT_ONCE = 16;

/** Knows how the workspace's files are applied. It reads them on first use. */
export class WorkspaceLayout implements vscode.Disposable {
  readonly #layout = new Layout();
  readonly #placements = new Map<string, Placement>();
  readonly #waiting = new Map<string, vscode.Uri>();
  readonly #readLimit = pLimit(READS_AT_ONCE);
  /** One at a time, so that a turn of the event loop parses only one piece. */
  readonly #parseLimit = pLimit(1);
  readonly #onChange: () => void;
  #subscription: vscode.Disposable | undefined;
  #firstSearch: Promise<void> | undefined;
  #pendingRead: Promise<void> | undefined;
  #isLoaded = false;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  placementOf(uri: vscode.Uri): Placement {
    void this.load();
    if (!this.#isLoaded) return AS_WRITTEN;
    return entryOf(this.#placements, uri.path, () => this.#layout.placementOf(pathOf(uri)));
  }

  /** Whether it is known that no build reads the file, so that it is applied as it is written. */
  isPlain(uri: vscode.Uri): boolean {
    if (!vscode.workspace.getWorkspaceFolder(uri)) return true;
    return this.#isLoaded && this.usesOf(pathOf(uri)).length === 0;
  }

  usesOf(file: string): Use[] {
    return this.#layout.usesOf(file);
  }

  configMapFile(name: string, user: string): string | undefined {
    return this.#layout.configMapFile(name, user);
  }

  /** Resolves once every file has been read. Half a workspace would place a manifest wrongly. */
  load(): Promise<void> {
    this.#subscription ??= this.#watch();
    this.#firstSearch ??= this.#search().then(
      () => {
        this.#isLoaded = true;
        this.#onChange();
      },
      () => {
        // No file is compared until a search succeeds, so the next use tries again.
        this.#firstSearch = undefined;
      },
    );
    return this.#firstSearch.then(() => this.#pendingRead);
  }

  dispose(): void {
    this.#subscription?.dispose();
    this.#waiting.clear();
    this.#readLimit.clearQueue();
  }

  #watch(): vscode.Disposable {
    const watcher = vscode.workspace.createFileSystemWatcher(YAML_FILES);
    const reread = (uri: vscode.Uri): void => void this.#read([uri]);
    const rereadOwn = ({ uri }: vscode.TextDocument): void => {
      const isOwn = vscode.workspace.getWorkspaceFolder(uri)?.uri.scheme === uri.scheme;
      if (isOwn && /\.ya?ml$/.test(uri.path)) reread(uri);
    };
    return vscode.Disposable.from(
      watcher,
      watcher.onDidCreate(reread),
      watcher.onDidChange(reread),
      watcher.onDidDelete(reread),
      // The watcher can miss a file that was made together with its folder.
      vscode.workspace.onDidOpenTextDocument(rereadOwn),
      vscode.workspace.onDidCloseTextDocument(rereadOwn),
      vscode.workspace.onDidChangeTextDocument(
        ({ document }) => SHAPES_LAYOUT.test(document.getText()) && rereadOwn(document),
      ),
      // A folder that moves or goes raises no event for its files.
      vscode.workspace.onDidRenameFiles(() => this.#search()),
      vscode.workspace.onDidDeleteFiles(() => this.#search()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.#search()),
    );
  }

  async #search(): Promise<void> {
    const files = await vscode.workspace.findFiles(YAML_FILES, "**/{node_modules,.git}/**", MAX_FILES);
    const present = new Set(files.map(pathOf));
    this.#layout.roots = workspaceRoots();
    for (const path of this.#layout.files()) if (!present.has(path)) this.#layout.set(path, undefined);
    this.#placements.clear();
    await this.#read(files);
  }

  /** Notifies the views once, after the last file, since a Git checkout changes many files at once. */
  async #read(files: readonly vscode.Uri[]): Promise<void> {
    for (const uri of files) this.#waiting.set(uri.path, uri);
    if (this.#waiting.size > 0) this.#pendingRead ??= this.#readWaiting();
    await this.#pendingRead;
  }

  async #readWaiting(): Promise<void> {
    while (this.#waiting.size > 0) {
      const files = [...this.#waiting.values()];
      this.#waiting.clear();
      await this.#readLimit.map(files, async (uri) => {
        // A file that has gone or cannot be read counts as empty.
        const text = await textOf(uri).catch(() => "");
        const summary = await this.#parseLimit(factsIn, text);
        // All that matters of a Chart.yaml is that it is there.
        this.#layout.set(
          pathOf(uri),
          summary ?? (text && uri.path.endsWith("/Chart.yaml") ? mergeSummaries([]) : undefined),
        );
      });
    }
    this.#pendingRead = undefined;
    this.#placements.clear();
    this.#onChange();
  }
}

/** Yields to the event loop before each piece, since other extensions share this thread. */
async function factsIn(text: string): Promise<FileSummary | undefined> {
  const parts: FileSummary[] = [];
  for (const piece of piecesToSummarize(text)) {
    await nextTurn();
    parts.push(summarizeFile(parseManifests(piece).manifests));
  }
  return parts.length > 0 ? mergeSummaries(parts) : undefined;
}

async function textOf(uri: vscode.Uri): Promise<string> {
  const unsaved = vscode.workspace.textDocuments.find(
    (one) => one.isDirty && one.uri.toString() === uri.toString(),
  );
  if (unsaved) return unsaved.getText();
  const { size } = await vscode.workspace.fs.stat(uri);
  return size > MAX_BYTES ? "" : decodeText(await vscode.workspace.fs.readFile(uri));
}
