import { join, sep } from "node:path";
import { Argument, Option } from "commander";
import { createSandbox, diagnoseScripts } from "../../../shared/client/script-diagnostics";
import type { Severity } from "../../../shared/features/common/lint";
import type { Sandbox } from "../../../shared/features/trigger/sandbox/sandbox";
import { type Declaration, declarationsIn } from "../../../shared/manifests/lint/declarations";
import { type Diagnostic, diagnose } from "../../../shared/manifests/lint/lint";
import { ReferenceLinter } from "../../../shared/manifests/lint/lint-references";
import { type Reference, referencesIn } from "../../../shared/manifests/lint/references";
import { MAX_FILE_BYTES, parseManifests, tooLarge } from "../../../shared/manifests/parse/parse";
import { count, messageOf } from "../../../shared/util/text";
import type { Subcommand } from "../common/command";
import { filesIn, readText } from "../common/manifest-files";
import { type CommonOptions, formatOption } from "../common/options";
import { EXIT } from "../common/output";
import { PACKAGE_ROOT } from "../common/package-root";
import { type FileDiagnostic, toSarif } from "../common/sarif";

interface FileReport {
  file: string;
  declarations?: Declaration[];
  references?: Reference[];
  sites: { file: string; line: number; key: string }[];
  diagnostics: FileDiagnostic[];
  /** It has a chart's template, of which only single lines can be checked. */
  hasTemplate?: boolean;
}

export const check: Subcommand<CommonOptions & { strict?: boolean }, [paths: string[]]> = {
  name: "check",
  summary: "Check manifests in files and folders, with no cluster. PATH is - for standard input",
  arguments: [new Argument("<PATH...>", "a file or a folder")],
  options: [formatOption(["text", "json", "sarif"]), new Option("--strict", "Exit with 1 for a warning too")],
  examples: ["check manifests/", "check . --strict --format=sarif"],

  async run({ args: [paths], options: { format, strict } }, output) {
    const reports: FileReport[] = [];
    const sandbox = createSandbox(join(PACKAGE_ROOT, "dist"));
    for (const file of await filesIn(paths)) reports.push(await checkFile(file, sandbox));
    sandbox.close();
    const sites = reports.flatMap((report) => report.sites);
    const diagnostics = diagnosticsOf(reports);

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
    const failing: Severity[] = strict ? ["error", "warning"] : ["error"];
    return diagnostics.some(({ severity }) => failing.includes(severity)) ? EXIT.failed : EXIT.ok;
  },
};

/** Each file's own, and those of its references to the objects in all the files. */
function diagnosticsOf(reports: readonly FileReport[]): FileDiagnostic[] {
  const pathOf = (file: string): string => file.replaceAll(sep, "/");
  const linter = new ReferenceLinter(
    reports.map(({ file, declarations = [] }) => [pathOf(file), declarations]),
  );
  return reports.flatMap(({ file, diagnostics, references = [] }) => {
    const lints = references.flatMap((reference) => linter.lint(pathOf(file), reference));
    return [...diagnostics, ...lints.map((lint) => inFile(file, lint))].sort((a, b) => a.line - b.line);
  });
}

function inFile(file: string, { span, severity, code, message }: Diagnostic): FileDiagnostic {
  return { file, line: span.start.line + 1, severity, code, message };
}

async function checkFile(file: string, sandbox: Sandbox): Promise<FileReport> {
  try {
    const text = await readText(file);
    const parsed = text === undefined ? tooLarge(MAX_FILE_BYTES) : parseManifests(text);
    return {
      file,
      declarations: declarationsIn(parsed.manifests),
      references: parsed.manifests.flatMap(referencesIn),
      hasTemplate: parsed.manifests.some(({ templateKeys }) => templateKeys.length > 0),
      sites: parsed.annotations.map(({ key, line }) => ({ file, line: line + 1, key })),
      diagnostics: [...diagnose(parsed), ...(await diagnoseScripts(parsed.manifests, sandbox))].map(
        (diagnostic) => inFile(file, diagnostic),
      ),
    };
  } catch (error) {
    const message = `This was not checked, because it cannot be read: ${messageOf(error)}`;
    return {
      file,
      sites: [],
      diagnostics: [{ file, line: 1, severity: "error", code: "Unreadable", message }],
    };
  }
}
