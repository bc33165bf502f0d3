import { isAbsolute, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import type { Severity } from "../../../shared/features/common/lint";
import { VERSION } from "../../../shared/util/version";

export interface FileDiagnostic {
  file: string;
  /** From 1. */
  line: number;
  severity: Severity;
  code: string;
  message: string;
}

const LEVELS = { error: "error", warning: "warning", hint: "note" } as const;

/** SARIF 2.1.0, which code scanning services show beside a change. */
export function toSarif(diagnostics: readonly FileDiagnostic[]): object {
  const rules = [...new Set(diagnostics.map(({ code }) => code))].map((id) => ({ id }));
  const results = diagnostics.map(({ file, line, severity, code, message }) => ({
    ruleId: code,
    level: LEVELS[severity],
    // In a message, brackets would make a link, and braces a placeholder.
    message: { text: message.replace(/[\\[\]]/g, "\\$&").replace(/[{}]/g, "$&$&") },
    locations: [
      { physicalLocation: { artifactLocation: { uri: uriOf(file) }, region: { startLine: line } } },
    ],
  }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { name: "Undrift", version: VERSION, rules } }, results }],
  };
}

/** Relative where it can be, since a service knows files by their path in the repository. */
function uriOf(file: string): string {
  const path = relative(".", file);
  const steps = path.split(sep);
  return isAbsolute(path) || steps[0] === ".."
    ? pathToFileURL(file).href
    : steps.map(encodeURIComponent).join("/");
}
