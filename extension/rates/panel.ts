import * as vscode from "vscode";
import type { RatesPage } from "./page";

/** An editor tab that draws a page. It can load its own script and style, and nothing else. */
export class RatesPanel implements vscode.Disposable {
  readonly view: vscode.WebviewPanel;
  #page: RatesPage | undefined;
  /** The JSON of the page that the webview has. */
  #sent: string | undefined;
  #isReady = false;

  constructor(title: string, extensionUri: vscode.Uri) {
    const root = vscode.Uri.joinPath(extensionUri, "dist", "webview");
    this.view = vscode.window.createWebviewPanel("undrift.rates", title, vscode.ViewColumn.Active, {
      enableScripts: true,
      enableForms: false,
      enableFindWidget: true,
      // Otherwise, switching tabs would reset the sort order of the tables.
      retainContextWhenHidden: true,
      localResourceRoots: [root],
    });
    const { webview } = this.view;
    // The webview's only message says that it has loaded. It loads again when its tab moves to another window.
    webview.onDidReceiveMessage(() => {
      this.#isReady = true;
      this.#sent = undefined;
      if (this.#page) this.show(this.#page);
    });
    webview.html = htmlFor(webview, root);
  }

  /** Undefined until the webview's script has run. */
  get shown(): RatesPage | undefined {
    return this.#isReady ? this.#page : undefined;
  }

  show(page: RatesPage): void {
    this.#page = page;
    const json = JSON.stringify(page);
    if (!this.#isReady || json === this.#sent) return;
    this.#sent = json;
    void this.view.webview.postMessage(page);
  }

  dispose(): void {
    this.view.dispose();
  }
}

function htmlFor(webview: vscode.Webview, root: vscode.Uri): string {
  const nonce = crypto.randomUUID();
  const asset = (name: string): vscode.Uri => webview.asWebviewUri(vscode.Uri.joinPath(root, name));
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" href="${asset("style.css")}">
  </head>
  <body><script nonce="${nonce}" src="${asset("main.js")}"></script></body>
</html>`;
}
