import * as vscode from "vscode";

/** Sets the `undrift.*` keys that the `when` clauses in package.json read. */
export class ContextKeys {
  readonly #values = new Map<string, unknown>();

  /** Sends only the keys that have changed, because each one is a message to the window. */
  set(keys: Record<string, string | boolean | undefined>): void {
    for (const [name, value] of Object.entries(keys)) {
      if (this.#values.has(name) && this.#values.get(name) === value) continue;
      this.#values.set(name, value);
      void vscode.commands.executeCommand("setContext", `undrift.${name}`, value);
    }
  }
}
