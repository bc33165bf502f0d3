import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";

/** A plugin that still runs this long after it has printed something is probably waiting for the user. */
const REVEAL_AFTER_MS = 1000;

/** Shows what exec plugins print for the user, such as an address and a device code, in the Output panel. */
export class LoginOutput implements vscode.Disposable {
  #channel: vscode.OutputChannel | undefined;

  /** For one run of a plugin. A warning from one that ends at once is kept, but does not open the panel. */
  begin(context: string): { write(text: string): void; end(): void } {
    let reveal: NodeJS.Timeout | undefined;
    return {
      write: (text) => {
        this.#channel ??= vscode.window.createOutputChannel("Undrift Login");
        if (!reveal) this.#channel.replace(`Logging in to ${context}\n`);
        this.#channel.append(stripVTControlCharacters(text));
        reveal ??= setTimeout(() => this.#channel?.show(true), REVEAL_AFTER_MS);
      },
      end: () => clearTimeout(reveal),
    };
  }

  dispose(): void {
    this.#channel?.dispose();
  }
}
