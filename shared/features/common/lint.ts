import type { DiagnosticCode, Reason } from "../../protocol/reasons";
import { nearest } from "../../util/nearest";

export type Severity = "error" | "warning" | "hint";

/** An annotation that would fix a problem if it were added to the object's own metadata. */
export interface AnnotationFix {
  key: string;
  value: string;
}

/** A word in the key or the value at a lint's path, and the word that was probably meant. */
export interface Typo {
  part: "key" | "value";
  written: string;
  meant: string;
}

/** The typo in a value, if it is near one of the `known` ones. */
export function typoOf(written: unknown, known: readonly string[]): Typo | undefined {
  if (typeof written !== "string") return undefined;
  const meant = nearest(written, known);
  return meant === undefined ? undefined : { part: "value", written, meant };
}

/** A problem that can be seen in one manifest, with no cluster. The agent and the editor share these rules. */
export interface Lint {
  /** Where it is, such as `["spec", "pod", "resources", "limits", "cpu"]`. */
  path: readonly (string | number)[];
  severity: Severity;
  /** A lint that stops the agent has the reason of the finding that it causes. */
  code: DiagnosticCode | Reason;
  message: string;
  fix?: AnnotationFix;
  typo?: Typo;
}

/** A rule takes a parsed manifest as its author wrote it, so any field may be missing or of any type. */
export type LintRule = (manifest: Record<string, unknown>) => Lint[];
