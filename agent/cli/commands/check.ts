import { Argument } from "commander";
import type { Severity } from "../../../shared/features/common/lint";
import { diagnose } from "../../../shared/manifests/lint/lint";
import { MAX_FILE_BYTES, parseManifests, tooLarge } from "../../../shared/manifests/parse/parse";
import { count, messageOf } from "../../../shared/util/text";
import type { Subcommand } from "../common/command";
import { filesIn, readText } from "../common/manifest-files";
import { type CommonOptions, formatOption } from "../common/options";
import { EXIT } from "../common/output";
import { type FileDiagnostic, toSarif } from "../common/sarif";

interface FileReport {
  sites: { file: string; line: number; key: string }[];
  diagnostics: FileDiagnostic[];
  /** It has a chart's template, of which only single lines can be checked. */
  hasTemplate?: boolean;
}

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
    const text = await readText(file);
    const parsed = text === undefined ? tooLarge(MAX_FILE_BYTES) : parseManifests(text);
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
