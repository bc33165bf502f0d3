import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT_ROOT } from "./paths";

export const FENCED_BLOCK = /^```(?<language>\w*)\n(?<text>.*?)^```$/gms;

/** The text of a file, by its path in the project. */
export const readPage = (path: string) => readFileSync(join(PROJECT_ROOT, path), "utf8");

/** The paths of the Markdown files in a folder of the project, at any depth. */
export function pagesIn(folder: string) {
  return readdirSync(join(PROJECT_ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
}
