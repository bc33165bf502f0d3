import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { printable } from "../../shared/util/printable";
import { count } from "../../shared/util/text";
import type { Connection } from "../connection/connection";
import { overviewOf } from "../status-bar/overview";
import { escapeMarkup } from "../ui/escape";
import { describeFilter, NO_FILTER, type TreeFilter } from "./filter";
import { sectionsOf } from "./sections";
import { accessibleLabel, inContext, type TreeRow } from "./tree-row";
import { UNMANAGED_ID, UnmanagedSection } from "./unmanaged-section";
import { type WelcomeView, welcomeViewOf } from "./welcome-view";

/** Rates change every second, and each redraw closes their tooltips. */
const RATES_REDRAW_MS = 4000;

export class StatusTreeProvider implements vscode.TreeDataProvider<TreeRow>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<TreeRow[] | undefined>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly view = vscode.window.createTreeView<TreeRow>("undrift.status", { treeDataProvider: this });
  /** Which welcome view is shown. */
  emptyState: WelcomeView | undefined;
  readonly #connection: Connection;
  readonly #subscription: vscode.Disposable;
  readonly #unmanaged = new UnmanagedSection();
  #sections: TreeRow[] = [];
  #filter = NO_FILTER;
  #ratesDrawnAt = 0;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#subscription = vscode.Disposable.from(
      connection.onDidChangeOverview(() => this.#draw()),
      this.view.onDidExpandElement(({ element }) => this.setOpen(element, true)),
      this.view.onDidCollapseElement(({ element }) => this.setOpen(element, false)),
    );
  }

  /** The section of unmanaged workloads is read when it is opened. */
  async setOpen({ id, context }: TreeRow, isOpen: boolean): Promise<void> {
    const session = id === `${context}/${UNMANAGED_ID}` ? this.#connection.sessionOf(context) : undefined;
    if (!session) return;
    if (isOpen) await this.#unmanaged.load(session);
    else this.#unmanaged.forget(session);
    this.#draw();
  }

  get filter(): TreeFilter {
    return this.#filter;
  }

  setFilter(change: Partial<TreeFilter>): void {
    this.#filter = { ...this.#filter, ...change };
    this.#ratesDrawnAt = 0;
    setContext("undrift.filtered", Boolean(describeFilter(this.#filter)));
    setContext("undrift.problemsOnly", this.#filter.problemsOnly);
    this.#draw();
  }

  getChildren(parent?: TreeRow): TreeRow[] {
    return [...(parent ? (parent.children ?? []) : this.#sections)];
  }

  getTreeItem(row: TreeRow): vscode.TreeItem {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const { icon, object, context, description = "" } = row;
    const collapsibleState = row.children?.length ? (row.expanded ? Expanded : Collapsed) : None;
    return {
      // VS Code remembers whether an id is open, so a row that has become a problem needs a new one to open.
      id: `${row.id}#${collapsibleState}`,
      label: printable(row.label),
      description: printable(description),
      tooltip: (row.tooltip ?? [`${row.label} ${description}`]).map(escapeMarkup).join("\n"),
      iconPath:
        icon && new vscode.ThemeIcon(icon.id, icon.color ? new vscode.ThemeColor(icon.color) : undefined),
      collapsibleState,
      contextValue: row.actions?.map((action) => `<${action}>`).join(""),
      accessibilityInformation: { label: printable(accessibleLabel(row)) },
      command: object && {
        title: "Open",
        command: `undrift.${row.click ?? "openManifest"}`,
        arguments: [{ object, context, features: row.feature ? [row.feature] : [] }],
      },
    };
  }

  dispose(): void {
    vscode.Disposable.from(this.#subscription, this.view, this.#changed).dispose();
  }

  #draw(): void {
    const state = this.#connection.state;
    const session = state && this.#connection.sessionOf(state.context);
    const unmanaged = session && this.#unmanaged.row(session);
    const sections = state?.view
      ? inContext(state.context, sectionsOf(state.view, this.#filter, unmanaged))
      : [];
    this.emptyState = sections.length > 0 ? undefined : welcomeViewOf(state, this.#filter);
    setContext("undrift.empty", this.emptyState);

    const { notices, problems } = overviewOf(state);
    this.view.title = state ? printable(state.context) : "Undrift";
    const filter = state?.view && describeFilter(this.#filter);
    // VS Code hides the welcome text behind any message.
    this.view.message = this.emptyState
      ? ""
      : [...notices, ...(filter ? [filter] : [])].map(escapeMarkup).join(" ");
    // A badge of zero would say "0 problems" on hover, also when nothing is known.
    const tooltip = `${count(problems, "problem")}${state?.view?.live ? "" : " when last heard"}`;
    this.view.badge = problems > 0 ? { value: problems, tooltip } : undefined;
    this.#replace(sections);
  }

  /** Redraws only the sections that changed, so that ticking rates do not close a tooltip elsewhere. */
  #replace(sections: TreeRow[]): void {
    const structure = (rows: TreeRow[]): unknown =>
      rows.map(({ id, expanded, children }) => [id, expanded, !children?.length]);
    if (!isDeepStrictEqual(structure(sections), structure(this.#sections))) {
      this.#sections = sections;
      this.#changed.fire(undefined);
      return;
    }
    const holdsRates = performance.now() - this.#ratesDrawnAt < RATES_REDRAW_MS;
    if (!holdsRates) this.#ratesDrawnAt = performance.now();
    const isHeld = (old: TreeRow, next: TreeRow | undefined): boolean =>
      holdsRates && old.id === `${old.context}/rates` && old.description === next?.description;
    // VS Code identifies a section by its object, so the old object is given the new content.
    const changed = this.#sections.flatMap((old, index) =>
      isHeld(old, sections[index]) || isDeepStrictEqual(old, sections[index])
        ? []
        : Object.assign(old, sections[index]),
    );
    if (changed.length > 0) this.#changed.fire(changed);
  }
}

function setContext(key: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", key, value);
}
