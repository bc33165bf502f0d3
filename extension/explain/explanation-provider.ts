import * as v from "valibot";
import * as vscode from "vscode";
import { allLinks, chainOf } from "../../shared/client/explain/chain";
import type { ChainEnds } from "../../shared/client/explain/chain-ends";
import { explanationLines } from "../../shared/client/explain/explain";
import type { StatusView } from "../../shared/client/status/status-view";
import { formatDuration } from "../../shared/util/duration";
import { printable } from "../../shared/util/printable";
import type { Connection } from "../connection/connection";
import { ObjectArgument } from "../documents/object-argument";
import { writeLenses } from "../lenses/action-lenses";

const SCHEME = "undrift";
const MIN_MS_BETWEEN_READS = 3000;

const Query = v.pipe(v.string(), v.parseJson(), ObjectArgument);

export function explanationUri({ object, context, features }: ObjectArgument): vscode.Uri {
  const path = `/${object.namespace ?? "cluster"}/${object.kind} ${object.name}`;
  return vscode.Uri.from({ scheme: SCHEME, path, query: JSON.stringify({ object, context, features }) });
}

/** The last read of a chain's ends. `findingsDigest` changes when a finding along the chain does. */
interface ChainEndsRead {
  findingsDigest: string;
  at: number;
  ends?: ChainEnds;
  isInFlight: boolean;
}

/** Provides explanations as read-only, plain-text documents that follow the stream. */
export class ExplanationProvider
  implements vscode.TextDocumentContentProvider, vscode.CodeLensProvider, vscode.Disposable
{
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;
  readonly #reads = new Map<string, ChainEndsRead>();
  readonly #connection: Connection;
  readonly #subscriptions: vscode.Disposable[];

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#subscriptions = [
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.languages.registerCodeLensProvider({ scheme: SCHEME }, this),
      connection.onDidChange(() => this.#redraw()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.#redraw()),
    ];
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    const query = v.safeParse(Query, uri.query);
    if (!query.success) return "This address names no object.\n";
    const { object, context, features } = query.output;
    const view = this.#connection.stateOf(context)?.view;
    if (!view) return `Undrift is not connected${context ? ` to ${printable(context)}` : ""}.\n`;

    const { ends, at = 0 } = (view.live && this.#endsFor(uri, query.output, view)) || {};
    const lines = explanationLines(view, object, features, ends);
    if (ends?.health.size) {
      const age = formatDuration(Date.now() - at);
      lines.push("", `(Links that the agent does not judge were read ${age} ago, with your credentials.)`);
    }
    return lines.map((line) => `${printable(line)}\n`).join("");
  }

  /** The actions that the text suggests. VS Code asks again whenever the text changes. */
  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const query = v.safeParse(Query, document.uri.query);
    const view = query.success && this.#connection.stateOf(query.output.context)?.view;
    if (!view) return [];
    const lenses = writeLenses(query.output, view.status.findingsOn(query.output.object), view);
    return lenses.map((command) => new vscode.CodeLens(document.lineAt(0).range, command));
  }

  dispose(): void {
    this.#reads.clear();
    vscode.Disposable.from(this.#changed, ...this.#subscriptions).dispose();
  }

  /** A document that is no longer visible drops what it read, and reads again when it is shown. */
  #redraw(): void {
    const visible = visibleUris();
    for (const key of this.#reads.keys()) if (!visible.has(key)) this.#reads.delete(key);
    for (const uri of visible.values()) this.#changed.fire(uri);
  }

  /** Reads from the cluster again only if a finding along the chain has changed. */
  #endsFor(
    uri: vscode.Uri,
    { object, context }: ObjectArgument,
    { status }: StatusView,
  ): ChainEndsRead | undefined {
    const key = uri.toString();
    const last = this.#reads.get(key);
    const cluster = this.#connection.sessionOf(context)?.cluster;
    const isTooSoon = last && (last.isInFlight || Date.now() - last.at < MIN_MS_BETWEEN_READS);
    if (!cluster || isTooSoon || !visibleUris().has(key)) return last;

    const index = status.findings;
    const { upstream, downstream } = chainOf(index, object, last?.ends);
    const findings = [
      ...status.findingsOn(object),
      ...allLinks([...upstream, ...downstream]).flatMap((link) => link.findings),
    ];
    const findingsDigest = findings
      .flatMap(({ feature, id, since, message }) => (feature === "observe" ? [] : [id, since, message]))
      .join();
    if (findingsDigest === last?.findingsDigest) return last;

    const read: ChainEndsRead = { at: Date.now(), ...last, findingsDigest, isInFlight: true };
    this.#reads.set(key, read);
    // This pulls in the Kubernetes library, which activation must not wait for.
    void import("../../shared/client/explain/chain-ends").then(async ({ readChainEnds }) => {
      const ends = await readChainEnds(cluster, index, object);
      if (this.#reads.get(key) !== read) return;
      this.#reads.set(key, { findingsDigest, at: Date.now(), ends, isInFlight: false });
      this.#changed.fire(uri);
    });
    return read;
  }
}

function visibleUris(): Map<string, vscode.Uri> {
  const uris = vscode.window.visibleTextEditors.map(({ document }) => document.uri);
  return new Map(uris.filter(({ scheme }) => scheme === SCHEME).map((uri) => [uri.toString(), uri]));
}
