import { printable } from "../../shared/util/printable";

const ZERO_WIDTH_SPACE = "\u200B";

/**
 * Text from a cluster or a file, as one line that VS Code shows as it is. Lenses, pickers and the status
 * bar would turn `$(name)` into an icon, and notifications `[text](command:...)` into a link.
 */
export function escapeMarkup(text: string): string {
  return printable(text).replace(/[$\]](?=\()/g, `$&${ZERO_WIDTH_SPACE}`);
}
