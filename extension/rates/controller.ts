import * as vscode from "vscode";
import type { Connection } from "../connection/connection";
import { type Documents, MANIFEST_FILES } from "../documents/documents";
import { escapeMarkup } from "../ui/escape";
import { accountUses, type Measurement, rateLens } from "./lens";
import { livePage } from "./live-page";
import type { RatesPage } from "./page";
import { RatesPanel } from "./panel";
import { RateSampler, type VisibleRates } from "./sampler";

/** Sampling goes on for this long after the window loses focus, since it may still be in view. */
const UNFOCUSED_TIMEOUT_MS = 10 * 60_000;
const UNMEASURED: Measurement = { counted: [] };

/** The rates view, the reports on audit logs, and the rate on a workload's manifest. */
export class RatesController implements vscode.Disposable {
  readonly reports = new Set<RatesPanel>();
  live: RatesPanel | undefined;
  readonly #lensesChanged = new vscode.EventEmitter<void>();
  readonly #connection: Connection;
  readonly #documents: Documents;
  readonly #extensionUri: vscode.Uri;
  readonly #subscriptions: vscode.Disposable[];
  readonly #samplers = new Map<string, RateSampler>();
  /** The kubeconfig context that the live view shows. By default it is that of the active file. */
  #liveContext: string | undefined;
  #focusChangedAt = performance.now();

  constructor(connection: Connection, documents: Documents, extensionUri: vscode.Uri) {
    this.#connection = connection;
    this.#documents = documents;
    this.#extensionUri = extensionUri;
    this.#subscriptions = [
      this.#lensesChanged,
      connection.onDidChangeOverview(() => this.#update()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.#update()),
      vscode.window.onDidChangeWindowState(() => {
        this.#focusChangedAt = performance.now();
        this.#update();
      }),
      vscode.languages.registerCodeLensProvider(MANIFEST_FILES, {
        onDidChangeCodeLenses: this.#lensesChanged.event,
        provideCodeLenses: (document) => this.#lensesFor(document),
      }),
    ];
  }

  show(context = this.#connection.contexts.active): void {
    this.#liveContext = context;
    if (this.live) {
      this.live.view.reveal();
    } else {
      this.live = new RatesPanel("Request Rates", this.#extensionUri);
      this.live.view.onDidChangeViewState(() => this.#update());
      this.live.view.onDidDispose(() => {
        this.live = undefined;
      });
    }
    this.#update();
    this.#samplerOf(context)?.retry();
  }

  showReport(title: string, page: RatesPage): void {
    const panel = new RatesPanel(title, this.#extensionUri);
    this.reports.add(panel);
    panel.view.onDidDispose(() => this.reports.delete(panel));
    panel.show(page);
  }

  dispose(): void {
    for (const sampler of this.#samplers.values()) sampler.close();
    this.live?.dispose();
    vscode.Disposable.from(...this.#subscriptions, ...this.reports).dispose();
  }

  #update(): void {
    const { sessions, contexts } = this.#connection;
    // The workspace may have moved on to another context.
    if (this.#liveContext === undefined || !this.#connection.stateOf(this.#liveContext))
      this.#liveContext = contexts.active;
    for (const [context, sampler] of this.#samplers) {
      if (sessions.some(({ cluster }) => cluster === sampler.cluster)) continue;
      sampler.close();
      this.#samplers.delete(context);
      this.#lensesChanged.fire();
    }
    for (const { context, cluster } of sessions) {
      const onChange = (): void => {
        this.#lensesChanged.fire();
        this.#draw();
      };
      const sampler =
        this.#samplers.get(context) ?? new RateSampler(cluster, () => this.#visibleRates(context), onChange);
      this.#samplers.set(context, sampler);
      sampler.refresh();
    }
    this.#draw();
  }

  #samplerOf(context: string | undefined): RateSampler | undefined {
    return context === undefined ? undefined : this.#samplers.get(context);
  }

  #draw(): void {
    if (!this.live?.view.visible) return;
    const { measurement = UNMEASURED, points = [] } = this.#samplerOf(this.#liveContext) ?? {};
    this.live.show(livePage(this.#connection.stateOf(this.#liveContext), measurement, points));
  }

  #visibleRates(context: string): VisibleRates {
    const { state, visibleTextEditors } = vscode.window;
    const isAway = !state.focused && performance.now() - this.#focusChangedAt > UNFOCUSED_TIMEOUT_MS;
    if (isAway) return { view: false, workloads: [] };
    const workloads = visibleTextEditors
      .filter(({ document }) => vscode.languages.match(MANIFEST_FILES, document))
      .filter(({ document }) => this.#connection.contexts.of(document.uri) === context)
      .flatMap(({ document }) => accountUses(this.#documents.parse(document).manifests));
    return { view: context === this.#liveContext && (this.live?.view.visible ?? false), workloads };
  }

  #lensesFor(document: vscode.TextDocument): vscode.CodeLens[] {
    const context = this.#connection.contexts.of(document.uri);
    return accountUses(this.#documents.parse(document).manifests).flatMap((use) => {
      const lens = rateLens(use, this.#samplerOf(context)?.measurement ?? UNMEASURED);
      if (!lens) return [];
      const command = {
        title: escapeMarkup(lens.title),
        tooltip: escapeMarkup(lens.tooltip),
        command: "undrift.showRates",
        arguments: [{ context }],
      };
      return new vscode.CodeLens(document.lineAt(use.line).range, command);
    });
  }
}
