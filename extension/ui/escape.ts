import { printable } from "../../shared/util/printable";

const ZERO_WIDTH_SPACE = "\u200B";

/**
 * Makes text from a cluster or a file one line that VS Code shows literally. Lenses, pickers and the status
 * bar would turn `$(name)` into an icon, and notifications would turn `[text](command:...)` into a link.
 */
export function escapeMarkup(text: string): string {
  return printable(text).replace(/[$\]](?=\()/g, `$&${ZERO_WIDTH_SPACE}`);
}
