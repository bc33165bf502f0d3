import * as v from "valibot";
import * as vscode from "vscode";
import { allLinks, chainOf } from "../../shared/client/explain/chain";
import type { ChainEnds } from "../../shared/client/explain/chain-ends";
import { explanationLines } from "../../shared/client/explain/explain";
import type { StatusView } from "../../shared/client/status/view";
import { formatDuration } from "../../shared/util/duration";
import { printable } from "../../shared/util/printable";
import type { Connection } from "../connection/connection";
import { Subject } from "../documents/subjects";

const SCHEME = "undrift";
const LEAST_MS_BETWEEN_READS = 3000;

const Query = v.pipe(v.string(), v.parseJson(), Subject);

export function explanationUri({ object, context, features }: Subject): vscode.Uri {
  const path = `/${object.namespace ?? "cluster"}/${object.kind} ${object.name}`;
  return vscode.Uri.from({ scheme: SCHEME, path, query: JSON.stringify({ object, context, features }) });
}

/** The last read of a chain's ends. `news` is what the agent said of the chain then. */
interface Read {
  news: string;
  at: number;
  ends?: ChainEnds;
  isUnderWay: boolean;
}

/** An explanation is a read-only document that follows the stream. It is plain text, so it stays text. */
export class ExplanationProvider implements vscode.TextDocumentContentProvider, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;
  readonly #reads = new Map<string, Read>();
  readonly #connection: Connection;
  readonly #subscriptions: vscode.Disposable[];

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#subscriptions = [
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      connection.onDidChange(() => this.#redraw()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.#redraw()),
    ];
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    const query = v.safeParse(Query, uri.query);
    if (!query.success) return "This address names no object.\n";
    const { object, context, features } = query.output;
    const view = this.#connection.outlookOf(context)?.view;
    if (!view) return `Undrift is not connected${context ? ` to ${printable(context)}` : ""}.\n`;

    const { ends, at = 0 } = (view.live && this.#endsFor(uri, query.output, view)) || {};
    const lines = explanationLines(view, object, features, ends);
    if (ends?.standings.size) {
      const age = formatDuration(Date.now() - at);
      lines.push("", `(Links that the agent does not judge were read ${age} ago, with your credentials.)`);
    }
    return lines.map((line) => `${printable(line)}\n`).join("");
  }

  dispose(): void {
    this.#reads.clear();
    vscode.Disposable.from(this.#changed, ...this.#subscriptions).dispose();
  }

  /** One that is out of sight forgets what it read, and reads again when it is back. */
  #redraw(): void {
    const shown = shownUris();
    for (const key of this.#reads.keys()) if (!shown.has(key)) this.#reads.delete(key);
    for (const uri of shown.values()) this.#changed.fire(uri);
  }

  /** Reads again only when the agent has news of the chain. */
  #endsFor(uri: vscode.Uri, { object, context }: Subject, { status }: StatusView): Read | undefined {
    const key = uri.toString();
    const last = this.#reads.get(key);
    const cluster = this.#connection.sessionOf(context)?.cluster;
    const isTooSoon = last && (last.isUnderWay || Date.now() - last.at < LEAST_MS_BETWEEN_READS);
    if (!cluster || isTooSoon || !shownUris().has(key)) return last;

    const index = status.findings;
    const { upstream, downstream } = chainOf(index, object, last?.ends);
    const findings = [
      ...status.findingsOn(object),
      ...allLinks([...upstream, ...downstream]).flatMap((link) => link.findings),
    ];
    const news = findings
      .flatMap(({ feature, id, since, message }) => (feature === "observe" ? [] : [id, since, message]))
      .join();
    if (news === last?.news) return last;

    const read: Read = { at: Date.now(), ...last, news, isUnderWay: true };
    this.#reads.set(key, read);
    // This pulls in the Kubernetes library, which activation must not wait for.
    void import("../../shared/client/explain/chain-ends").then(async ({ readChainEnds }) => {
      const ends = await readChainEnds(cluster, index, object);
      if (this.#reads.get(key) !== read) return;
      this.#reads.set(key, { news, at: Date.now(), ends, isUnderWay: false });
      this.#changed.fire(uri);
    });
    return read;
  }
}

function shownUris(): Map<string, vscode.Uri> {
  const uris = vscode.window.visibleTextEditors.map(({ document }) => document.uri);
  return new Map(uris.filter(({ scheme }) => scheme === SCHEME).map((uri) => [uri.toString(), uri]));
}
