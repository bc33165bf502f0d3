import type { Lint, LintRule } from "../../features/common/lint";
import { FEATURES } from "../../features/index";
import { OWN_ANNOTATIONS } from "../../kube/objects";
import { messageOf } from "../../util/text";
import { valueAt } from "../../util/values";
import type { Entry } from "../parse/annotation-keys";
import { familyOf } from "../parse/families";
import type { Manifest } from "../parse/manifest";
import type { ManifestFile } from "../parse/parse";
import type { Span, TextEdit } from "../parse/source";
import { checkSpelling } from "../parse/spelling";
import { lintBlocks, lintValues, throughChart } from "./lint-blocks";

/** Every rule that the editor and `undrift check` run. */
const LINT_RULES: readonly LintRule[] = [...FEATURES.map(({ lint }) => lint), lintBlocks];

export interface Diagnostic extends Lint {
  span: Span;
  /** Absent if the text could not be read as a manifest. */
  manifest?: Manifest;
  /** Puts the marked text right, where `fix` cannot: in a key, or in a template. */
  correction?: TextEdit;
}

/** What is wrong with a file, in the order of its lines. */
export function diagnose(file: ManifestFile, rules = LINT_RULES): Diagnostic[] {
  const faults = file.faults.map((fault): Diagnostic => ({ ...fault, path: [], severity: "error" }));
  const lints = file.manifests
    .filter((manifest) => manifest.sound)
    .flatMap((manifest) =>
      lintsOf(manifest, rules)
        .filter((lint) => !isCiphertext(valueAt(manifest.value, lint.path)))
        .map((lint) => weigh(lint, manifest, file))
        .map((lint) => ({ ...lint, span: manifest.spanOf(lint.path), manifest })),
    );
  const all = distinct([...faults, ...lints, ...file.entries.flatMap(lintEntry)]);
  return all.sort((a, b) => a.span.start.line - b.span.start.line);
}

const linted = new WeakMap<object, { rules: readonly LintRule[]; lints: Lint[] }>();

/** A rule sees only the value, which an edit of another document leaves as it was. */
function lintsOf(manifest: Manifest, rules: readonly LintRule[]): Lint[] {
  const known = linted.get(manifest.value);
  const lints = known?.rules === rules ? known.lints : rules.flatMap((rule) => run(rule, manifest));
  linted.set(manifest.value, { rules, lints });
  return lints;
}

function isCiphertext(value: unknown): boolean {
  return typeof value === "string" && value.startsWith("ENC[");
}

/** Rendered output has a common annotation on objects of every kind. On one kind alone, a person put it there. */
function weigh(lint: Lint, manifest: Manifest, { manifests }: ManifestFile): Lint {
  if (lint.code !== "NeverRead" || lint.severity !== "hint") return lint;
  const path = [...OWN_ANNOTATIONS, ...lint.path.slice(-1)];
  const isCommon = manifests.some(
    ({ value }) => value.kind !== manifest.value.kind && valueAt(value, path) !== undefined,
  );
  return isCommon ? lint : { ...lint, severity: "warning" };
}

function lintEntry({ key, span, scanned, frozen }: Entry): Diagnostic[] {
  const misspelling = checkSpelling(key);
  if (misspelling) {
    const { meant, ...lint } = misspelling;
    return [
      { ...lint, path: [key], span, correction: meant && !frozen ? { ...span, text: meant } : undefined },
    ];
  }
  if (!scanned) return [];
  // One line cannot show that another annotation is missing.
  return lintValues({ [key]: scanned.value })
    .filter(({ code }) => code !== "NoEffect")
    .map(throughChart)
    .map(({ fix, ...lint }) => ({
      ...lint,
      span: { start: span.start, end: scanned.span.end },
      correction: fix && !frozen ? { ...scanned.span, text: JSON.stringify(fix.value) } : undefined,
    }));
}

/** Where two rules say the same of one annotation, the first stands, unless only the second has a cure. */
function distinct(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const kept = new Map<unknown, Diagnostic>();
  for (const diagnostic of diagnostics) {
    const { code, span, path, correction } = diagnostic;
    const last = String(path.at(-1));
    const id = familyOf(last) ? `${span.start.line} ${code} ${last}` : diagnostic;
    if (!kept.has(id) || correction) kept.set(id, diagnostic);
  }
  return [...kept.values()];
}

function run(rule: LintRule, manifest: Manifest): Lint[] {
  try {
    return rule(manifest.value);
  } catch (error) {
    const message = `One of Undrift's checks failed on this object: ${messageOf(error)}`;
    return [{ path: ["kind"], severity: "hint", code: "CheckFailed", message }];
  }
}
