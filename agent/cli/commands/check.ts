import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { Argument } from "commander";
import type { Severity } from "../../../shared/features/common/lint";
import { diagnose } from "../../../shared/manifests/lint/lint";
import { MAX_FILE_BYTES, parseManifests, tooLarge } from "../../../shared/manifests/parse/parse";
import { decodeText } from "../../../shared/util/decode";
import { count, messageOf } from "../../../shared/util/text";
import type { Subcommand } from "../common/command";
import { CommandLineError } from "../common/command-line-error";
import { type CommonOptions, formatOption } from "../common/options";
import { EXIT } from "../common/output";
import { type FileDiagnostic, toSarif } from "../common/sarif";

interface FileReport {
  sites: { file: string; line: number; key: string }[];
  diagnostics: FileDiagnostic[];
  /** It has a chart's template, of which only single lines can be checked. */
  hasTemplate?: boolean;
}

const STANDARD_INPUT = "-";
const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;
const SKIPPED_FOLDERS = [".git", "node_modules"];

export const check: Subcommand<CommonOptions, [paths: string[]]> = {
  name: "check",
  summary: "Check manifests in files and folders, with no cluster. PATH is - for standard input",
  arguments: [new Argument("<PATH...>", "a file or a folder")],
  options: [formatOption(["text", "json", "sarif"])],
  examples: ["check manifests/", "check . --format=sarif"],

  async run({ args: [paths], options: { format } }, output) {
    const reports: FileReport[] = [];
    for (const file of await filesIn(paths)) reports.push(await checkFile(file));
    const sites = reports.flatMap((report) => report.sites);
    const diagnostics = reports.flatMap((report) => report.diagnostics);

    const templates = reports.filter(({ hasTemplate }) => hasTemplate).length;
    const countOf = (severity: Severity): string =>
      count(diagnostics.filter((diagnostic) => diagnostic.severity === severity).length, severity);
    output.result(format === "sarif" ? toSarif(diagnostics) : { sites, diagnostics }, [
      ...diagnostics.map(
        ({ file, line, severity, code, message }) => `${file}:${line}: ${severity}: ${message} [${code}]`,
      ),
      ...(templates > 0
        ? [
            `Only single lines were checked in ${count(templates, "template")}. To check the rest, pipe \`helm template\` to \`undrift check -\`.`,
          ]
        : []),
      `${count(reports.length, "file")}, ${count(sites.length, "annotation")}: ` +
        `${countOf("error")}, ${countOf("warning")}, ${countOf("hint")}.`,
    ]);
    return diagnostics.some(({ severity }) => severity === "error") ? EXIT.failed : EXIT.ok;
  },
};

async function checkFile(file: string): Promise<FileReport> {
  try {
    const bytes = await readWithinLimit(file === STANDARD_INPUT ? process.stdin : createReadStream(file));
    const parsed = bytes ? parseManifests(decodeText(bytes)) : tooLarge(MAX_FILE_BYTES);
    return {
      hasTemplate: parsed.manifests.some(({ templateKeys }) => templateKeys.length > 0),
      sites: parsed.annotations.map(({ key, line }) => ({ file, line: line + 1, key })),
      diagnostics: diagnose(parsed).map(({ span, severity, code, message }) => ({
        file,
        line: span.start.line + 1,
        severity,
        code,
        message,
      })),
    };
  } catch (error) {
    const message = `This was not checked, because it cannot be read: ${messageOf(error)}`;
    return { sites: [], diagnostics: [{ file, line: 1, severity: "error", code: "Unreadable", message }] };
  }
}

/** A pipe has no size to ask for, so the bytes are counted as they come. */
async function readWithinLimit(stream: AsyncIterable<Buffer>): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** A file that is named is checked whatever its extension. None is checked twice. */
async function filesIn(paths: readonly string[]): Promise<string[]> {
  const files = new Map<string, string>();
  for (const path of paths) {
    if (path === STANDARD_INPUT) {
      files.set(path, path);
      continue;
    }
    const found = await stat(path).catch(() => undefined);
    if (!found) throw new CommandLineError(`There is no file or folder at ${path}`);
    for (const file of found.isDirectory() ? await manifestsUnder(path) : [path])
      files.set(resolve(file), file);
  }
  return [...files.values()];
}

/** Links to folders are not followed, since they can form a loop. */
async function manifestsUnder(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  // Trying to check it as a file reports why it cannot be read.
  if (!entries) return [folder];

  const files: string[][] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !SKIPPED_FOLDERS.includes(entry.name)) files.push(await manifestsUnder(path));
    else if (MANIFEST_NAME.test(entry.name) && (await stat(path).catch(() => entry)).isFile())
      files.push([path]);
  }
  return files.flat();
}
