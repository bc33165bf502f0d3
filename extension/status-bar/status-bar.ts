import * as vscode from "vscode";
import { listOf } from "../../shared/util/text";
import type { Connection } from "../connection/connection";
import { escapeMarkup } from "../ui/escape";
import { type Overview, overviewDetails, overviewOf } from "./overview";

const HINTS: Record<Overview["command"], string> = {
  "undrift.connect": "Select to connect to a cluster.",
  "undrift.reconnect": "Select to connect.",
  "undrift.status.focus": "Select to show the Undrift view.",
};

export class StatusBar implements vscode.Disposable {
  readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  readonly #subscription: vscode.Disposable;

  constructor(connection: Connection) {
    const draw = (): void => {
      const state = connection.state;
      const { icon, text, notices, command } = overviewOf(state);
      const others = connection.sessions
        .map(({ context }) => context)
        .filter((name) => name !== state?.context);
      const lines = [
        ...notices,
        ...(state?.view ? overviewDetails(state.view) : []),
        ...(state ? [connection.contexts.reason] : []),
        ...(others.length > 0 ? [`Also open: ${listOf(others)}.`] : []),
        HINTS[command],
      ];
      this.item.text = `$(${icon}) ${escapeMarkup(text)}`;
      this.item.tooltip = lines.map(escapeMarkup).join("\n");
      const label = `${state ? text : "Undrift: not connected"}. ${HINTS[command]}`;
      this.item.accessibilityInformation = { label: escapeMarkup(label), role: "button" };
      this.item.command = command;
    };
    this.#subscription = connection.onDidChangeOverview(draw);
    this.item.name = "Undrift";
    draw();
    this.item.show();
  }

  dispose(): void {
    this.#subscription.dispose();
    this.item.dispose();
  }
}
