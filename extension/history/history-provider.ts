import * as v from "valibot";
import * as vscode from "vscode";
import { describeFailure } from "../../shared/client/cluster/failures";
import { printable } from "../../shared/util/printable";
import type { Connection } from "../connection/connection";

const SCHEME = "undrift-history";

const HistoryAddress = v.object({
  context: v.string(),
  target: v.optional(
    v.object({ kind: v.string(), name: v.optional(v.string()), namespace: v.optional(v.string()) }),
  ),
});
export type HistoryAddress = v.InferOutput<typeof HistoryAddress>;
const Query = v.pipe(v.string(), v.parseJson(), HistoryAddress);

/** Provides the history as a read-only, plain-text document. It is read when it is shown, and is not kept current. */
export class HistoryProvider implements vscode.TextDocumentContentProvider, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;
  readonly #connection: Connection;
  readonly #registration = vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async show(address: HistoryAddress): Promise<void> {
    const path = `/History of ${address.target?.name ?? address.target?.kind ?? address.context}`;
    const uri = vscode.Uri.from({ scheme: SCHEME, path, query: JSON.stringify(address) });
    this.#changed.fire(uri);
    const opened = await vscode.workspace.openTextDocument(uri);
    const document = await vscode.languages.setTextDocumentLanguage(opened, "undrift-explanation");
    await vscode.window.showTextDocument(document, { preview: true });
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const query = v.safeParse(Query, uri.query);
    const lines = query.success
      ? await this.#read(query.output).catch((error: unknown) => [
          describeFailure(error, query.output.context),
        ])
      : ["This address names no history."];
    return lines.map((line) => `${printable(line)}\n`).join("");
  }

  dispose(): void {
    vscode.Disposable.from(this.#changed, this.#registration).dispose();
  }

  async #read({ context, target }: HistoryAddress): Promise<string[]> {
    const session = this.#connection.sessionOf(context);
    if (!session) return [`Undrift is not connected to ${context}.`];
    // These pull in the Kubernetes library, which activation must not wait for.
    const { describeHistoryTarget, reportHistory, reportLines } = await import(
      "../../shared/client/history/report"
    );
    const { selectInHistory } = await import("../../shared/client/history/select");

    const histories = await session.histories();
    const selection =
      target && (await selectInHistory(target, histories, { cluster: () => session.cluster, hasPods: true }));
    const report = reportHistory(histories, { namespace: target?.namespace, ...selection }, Date.now());
    // The newest change is what one looks for, and an editor opens at the top.
    const [heading = "", ...lines] = reportLines(
      { ...report, changes: report.changes.toReversed() },
      target ? `${describeHistoryTarget(target)} of ${context}` : context,
      undefined,
    );
    return [
      heading,
      `Read at ${new Date().toLocaleString()}. The newest change is first.`,
      ...report.notices,
      ...lines,
    ];
  }
}
