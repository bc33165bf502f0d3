import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { printable } from "../../shared/util/printable";
import { count } from "../../shared/util/text";
import type { Connection } from "../connection/connection";
import { headlineOf } from "../status-bar/overview";
import { escapeMarkup } from "../ui/escape";
import { describeFilter, type Filter, NO_FILTER } from "./filter";
import { sectionsOf } from "./sections";
import { inContext, type Row, spoken } from "./tree-row";
import { type EmptyState, emptyStateOf } from "./welcome-view";

/** Rates change every second, and each redraw closes their tooltips. */
const RATES_REDRAW_MS = 4000;

export class Tree implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<Row[] | undefined>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly view = vscode.window.createTreeView<Row>("undrift.status", { treeDataProvider: this });
  /** Which welcome text is on show. */
  emptyState: EmptyState | undefined;
  readonly #connection: Connection;
  readonly #subscription: vscode.Disposable;
  #sections: Row[] = [];
  #filter = NO_FILTER;
  #ratesDrawnAt = 0;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#subscription = connection.onDidChangeOverview(() => this.#draw());
  }

  get filter(): Filter {
    return this.#filter;
  }

  narrow(change: Partial<Filter>): void {
    this.#filter = { ...this.#filter, ...change };
    this.#ratesDrawnAt = 0;
    setContext("undrift.filtered", Boolean(describeFilter(this.#filter)));
    setContext("undrift.problemsOnly", this.#filter.problemsOnly);
    this.#draw();
  }

  getChildren(parent?: Row): Row[] {
    return [...(parent ? (parent.children ?? []) : this.#sections)];
  }

  getTreeItem(row: Row): vscode.TreeItem {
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
      accessibilityInformation: { label: printable(spoken(row)) },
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
    const { outlook } = this.#connection;
    const sections = outlook?.view ? inContext(outlook.context, sectionsOf(outlook.view, this.#filter)) : [];
    this.emptyState = sections.length > 0 ? undefined : emptyStateOf(outlook, this.#filter);
    setContext("undrift.empty", this.emptyState);

    const { notices, problems } = headlineOf(outlook);
    this.view.title = outlook ? printable(outlook.context) : "Undrift";
    const filter = outlook?.view && describeFilter(this.#filter);
    // VS Code hides the welcome text behind any message.
    this.view.message = this.emptyState
      ? ""
      : [...notices, ...(filter ? [filter] : [])].map(escapeMarkup).join(" ");
    // A badge of zero would say "0 problems" on hover, also when nothing is known.
    this.view.badge = problems > 0 ? { value: problems, tooltip: count(problems, "problem") } : undefined;
    this.#replace(sections);
  }

  /** Redraws only the sections that changed, so that ticking rates do not close a tooltip elsewhere. */
  #replace(sections: Row[]): void {
    const shape = (rows: Row[]): unknown =>
      rows.map(({ id, expanded, children }) => [id, expanded, !children?.length]);
    if (!isDeepStrictEqual(shape(sections), shape(this.#sections))) {
      this.#sections = sections;
      this.#changed.fire(undefined);
      return;
    }
    const holdsRates = performance.now() - this.#ratesDrawnAt < RATES_REDRAW_MS;
    if (!holdsRates) this.#ratesDrawnAt = performance.now();
    const isHeld = (old: Row, next: Row | undefined): boolean =>
      holdsRates && old.id === `${old.context}/rates` && old.description === next?.description;
    // VS Code knows a section by its identity, so the old object takes on the new content.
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
