import type { Lint, LintRule } from "../../features/common/lint";
import { knownDomainOf } from "../../features/domains";
import { FEATURES } from "../../features/index";
import { OWN_ANNOTATIONS } from "../../kube/objects";
import { MultiMap } from "../../util/multimap";
import { messageOf } from "../../util/text";
import { isRecord, valueAt } from "../../util/values";
import type { KeyOccurrence } from "../parse/annotation-keys";
import type { Manifest } from "../parse/manifest";
import type { ManifestFile } from "../parse/parse";
import type { TextEdit, TextSpan } from "../parse/source-text";
import { checkSpelling } from "../parse/spelling";
import { correctionOf } from "./correction";
import { lintBlocks, lintValues, softenForChart } from "./lint-blocks";
import { lintOwnerReloads, lintRolloutEffect } from "./lint-owners";

/** Every rule that the editor and `undrift check` run. */
const LINT_RULES: readonly LintRule[] = [
  ...FEATURES.map(({ lint }) => lint),
  lintRolloutEffect,
  lintOwnerReloads,
  lintBlocks,
];

export interface Diagnostic extends Lint {
  span: TextSpan;
  /** Absent if the text could not be read as a manifest. */
  manifest?: Manifest;
  /** An edit of the marked text, for what `fix` cannot correct: a misspelled word, or a value in a template. */
  correction?: TextEdit;
}

/** What is wrong with a file, in the order of its lines. */
export function diagnose(file: ManifestFile, rules = LINT_RULES): Diagnostic[] {
  const errors = file.errors.map((error): Diagnostic => ({ ...error, path: [], severity: "error" }));
  const kindsByKey = kindsByAnnotation(file.manifests);
  const lints = file.manifests
    .filter((manifest) => manifest.isValid)
    .flatMap((manifest) =>
      lintsOf(manifest, rules)
        .filter((lint) => !isCiphertext(valueAt(manifest.value, lint.path)))
        .map((lint) => raiseUnlessCommon(lint, manifest, kindsByKey))
        .map((lint) => ({
          ...lint,
          span: manifest.spanOf(lint.path),
          manifest,
          correction: correctionOf(manifest, lint),
        })),
    );
  const all = distinct([...errors, ...lints, ...file.keyOccurrences.flatMap(lintKeyOccurrence)]);
  return all.sort((a, b) => a.span.start.line - b.span.start.line);
}

const lintCache = new WeakMap<object, { rules: readonly LintRule[]; lints: Lint[] }>();

/** Cached by the manifest's value. That is all that a rule sees, and an edit of another document keeps it. */
function lintsOf(manifest: Manifest, rules: readonly LintRule[]): Lint[] {
  const cached = lintCache.get(manifest.value);
  const lints = cached?.rules === rules ? cached.lints : rules.flatMap((rule) => runRule(rule, manifest));
  lintCache.set(manifest.value, { rules, lints });
  return lints;
}

function isCiphertext(value: unknown): boolean {
  return typeof value === "string" && value.startsWith("ENC[");
}

/**
 * Raises a NeverRead hint to a warning, unless objects of other kinds in the file have the annotation too.
 * Then it is probably a common annotation in rendered output, and no mistake.
 */
function raiseUnlessCommon(lint: Lint, manifest: Manifest, kindsByKey: MultiMap<unknown>): Lint {
  if (lint.code !== "NeverRead" || lint.severity !== "hint") return lint;
  for (const kind of kindsByKey.get(String(lint.path.at(-1)))) if (kind !== manifest.value.kind) return lint;
  return { ...lint, severity: "warning" };
}

/** For each annotation key, the kinds of the objects that have it. */
function kindsByAnnotation(manifests: readonly Manifest[]): MultiMap<unknown> {
  const kinds = new MultiMap<unknown>();
  for (const { value } of manifests) {
    const annotations = valueAt(value, OWN_ANNOTATIONS);
    for (const key of isRecord(annotations) ? Object.keys(annotations) : []) kinds.add(key, value.kind);
  }
  return kinds;
}

function lintKeyOccurrence(occurrence: KeyOccurrence): Diagnostic[] {
  const { key, span, scannedValue, isReadOnly } = occurrence;
  const misspelling = checkSpelling(key);
  if (misspelling) {
    const { meant, ...lint } = misspelling;
    const text = meant && (occurrence.escape?.(meant) ?? meant);
    return [{ ...lint, path: [key], span, correction: text && !isReadOnly ? { ...span, text } : undefined }];
  }
  if (!scannedValue) return [];
  if (occurrence.isTypedByHelm && /^(?:true|false|0|-?[1-9]\d*)$/i.test(String(scannedValue.value))) {
    const message = `Helm turns the value of ${key} into a boolean or a number, and the API server accepts only text in an annotation. Add forceString: true.`;
    return [{ path: [key], span, severity: "warning", code: "UnquotedValue", message }];
  }
  // NoEffect means that another annotation is missing, which a single line cannot show.
  return lintValues({ [key]: scannedValue.value })
    .filter(({ code }) => code !== "NoEffect")
    .map(softenForChart)
    .map(({ fix, ...lint }) => ({
      ...lint,
      span:
        span.start.line === scannedValue.span.end.line
          ? { ...span, end: scannedValue.span.end }
          : scannedValue.span,
      correction: fix && !isReadOnly ? { ...scannedValue.span, text: JSON.stringify(fix.value) } : undefined,
    }));
}

/** Of two diagnostics with the same code on one annotation, keeps the first, unless the second has a correction. */
function distinct(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const kept = new Map<unknown, Diagnostic>();
  for (const diagnostic of diagnostics) {
    const { code, span, path, correction } = diagnostic;
    const last = String(path.at(-1));
    const id = knownDomainOf(last) ? `${span.start.line} ${code} ${last}` : diagnostic;
    if (!kept.has(id) || correction) kept.set(id, diagnostic);
  }
  return [...kept.values()];
}

function runRule(rule: LintRule, manifest: Manifest): Lint[] {
  try {
    return rule(manifest.value);
  } catch (error) {
    const message = `One of Undrift's checks failed on this object: ${messageOf(error)}`;
    return [{ path: ["kind"], severity: "hint", code: "CheckFailed", message }];
  }
}
