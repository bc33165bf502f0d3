import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit from "p-limit";
import * as vscode from "vscode";
import { type Declaration, declarationsIn } from "../../shared/manifests/lint/declarations";
import { parseManifests } from "../../shared/manifests/parse/parse";
import { decodeText } from "../../shared/util/decode";

const FILES = "**/*.{yaml,yml}";
const MAX_FILES = 20_000;
const MAX_BYTES = 2 ** 20;
const DECLARES =
  /^\s*(?:- )?kind: *["']?(?:ConfigMap|(?:External|Sealed)?Secret|Certificate|EventSource|Namespace)\b|^(?:configMap|secret)Generator:/m;
const DATA = /^(?:data|binaryData|stringData): *\r?\n(?:(?: .*)?\r?\n)*/gm;
/** A longer document, such as a CRD that mentions Secrets, would hold up the extension host. */
const MAX_DOCUMENT_LENGTH = 30_000;

/** What the workspace's saved files declare. They are read on first use, and again when they change. */
export class WorkspaceDeclarations implements vscode.Disposable {
  readonly #files = new Map<string, Declaration[]>();
  /** One at a time, so that a turn of the event loop parses only one document. */
  readonly #limit = pLimit(1);
  readonly #onChange: () => void;
  #subscription: vscode.Disposable | undefined;
  #isLoaded = false;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** By path. Undefined until every file has been read, since half a workspace would lack what the rest declares. */
  get files(): ReadonlyMap<string, Declaration[]> | undefined {
    this.#subscription ??= this.#watch();
    return this.#isLoaded ? this.#files : undefined;
  }

  dispose(): void {
    this.#subscription?.dispose();
    this.#limit.clearQueue();
  }

  #watch(): vscode.Disposable {
    const { workspace } = vscode;
    const watcher = workspace.createFileSystemWatcher(FILES);
    const reread = (uri: vscode.Uri): void => void this.#read(uri).then(this.#onChange);
    void this.#search();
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
    this.#onChange();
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
