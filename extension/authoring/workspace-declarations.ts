import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit from "p-limit";
import * as vscode from "vscode";
import { type Declaration, declarationsIn } from "../../shared/manifests/lint/declarations";
import { parseManifests } from "../../shared/manifests/parse/parse";
import { decodeText } from "../../shared/util/decode";
import { type Documents, MANIFEST_FILES } from "../documents/documents";

const FILES = "**/*.{yaml,yml}";
const MAX_FILES = 20_000;
const MAX_BYTES = 2 ** 20;
const DECLARES =
  /^\s*(?:- )?kind: *["']?(?:ConfigMap|(?:External|Sealed)?Secret|Certificate|EventSource|Namespace)\b|^(?:configMap|secret)Generator:/m;
const DATA = /^(?:data|binaryData|stringData): *\r?\n(?:(?: .*)?\r?\n)*/gm;
/** A longer document, such as a CRD that mentions Secrets, would hold up the extension host. */
const MAX_DOCUMENT_LENGTH = 30_000;

/** What the workspace's files declare, unsaved edits included. They are read on first use, and again when they change. */
export class WorkspaceDeclarations implements vscode.Disposable {
  readonly #files = new Map<string, Declaration[]>();
  /** One at a time, so that a turn of the event loop parses only one document. */
  readonly #limit = pLimit(1);
  readonly #changed = new vscode.EventEmitter<void>();
  /** Fires when a saved file has been read. */
  readonly onDidChange = this.#changed.event;
  readonly #documents: Documents;
  #firstSearch: Promise<void> | undefined;
  #subscription: vscode.Disposable | undefined;
  #isLoaded = false;

  constructor(documents: Documents) {
    this.#documents = documents;
  }

  /** By path. Undefined until every file has been read, since half a workspace would lack what the rest declares. */
  get files(): ReadonlyMap<string, Declaration[]> | undefined {
    this.#subscription ??= this.#watch();
    if (!this.#isLoaded) return undefined;
    const edited = vscode.workspace.textDocuments
      .filter((document) => vscode.languages.match(MANIFEST_FILES, document))
      .map(
        (document) => [document.uri.path, declarationsIn(this.#documents.parse(document).manifests)] as const,
      );
    return new Map([...this.#files, ...edited]);
  }

  /** Like `files`, but it waits until every file has been read. */
  async load(): Promise<ReadonlyMap<string, Declaration[]>> {
    this.#subscription ??= this.#watch();
    await this.#firstSearch;
    return this.files ?? new Map();
  }

  dispose(): void {
    this.#subscription?.dispose();
    this.#limit.clearQueue();
    this.#changed.dispose();
  }

  #watch(): vscode.Disposable {
    const { workspace } = vscode;
    const watcher = workspace.createFileSystemWatcher(FILES);
    const reread = (uri: vscode.Uri): void => void this.#read(uri).then(() => this.#changed.fire());
    this.#firstSearch = this.#search();
    return vscode.Disposable.from(
      watcher,
      ...[watcher.onDidCreate, watcher.onDidChange, watcher.onDidDelete].map((event) => event(reread)),
      // A folder that moves or goes raises no event for its files.
      workspace.onDidRenameFiles(() => this.#search()),
      workspace.onDidDeleteFiles(() => this.#search()),
      workspace.onDidChangeWorkspaceFolders(() => this.#search()),
    );
  }

  async #search(): Promise<void> {
    const files = await vscode.workspace.findFiles(FILES, "**/{node_modules,.git}/**", MAX_FILES);
    const present = new Set(files.map(({ path }) => path));
    for (const path of this.#files.keys()) if (!present.has(path)) this.#files.delete(path);
    await Promise.all(files.map((uri) => this.#read(uri)));
    this.#isLoaded = true;
    this.#changed.fire();
  }

  #read(uri: vscode.Uri): Promise<void> {
    return this.#limit(async () => {
      const declarations: Declaration[] = [];
      // A file that has gone or cannot be read counts as empty.
      for (const document of (await savedText(uri).catch(() => "")).split(/^(?=---(?:\s|$))/m)) {
        const text = DECLARES.test(document) ? document.replace(DATA, "") : "";
        if (text === "" || text.length > MAX_DOCUMENT_LENGTH) continue;
        await nextTurn();
        declarations.push(...declarationsIn(parseManifests(text).manifests));
      }
      if (declarations.length > 0) this.#files.set(uri.path, declarations);
      else this.#files.delete(uri.path);
    });
  }
}

async function savedText(uri: vscode.Uri): Promise<string> {
  const { size } = await vscode.workspace.fs.stat(uri);
  return size > MAX_BYTES ? "" : decodeText(await vscode.workspace.fs.readFile(uri));
}
