import { parseTemplate } from "../../template/parse";
import { valueAt } from "../../util/values";
import type { Lint, LintRule } from "../common/lint";
import { parseSpec } from "./fields/spec-field";
import { readEventSource } from "./spec/event-source";
import { EVENT_SOURCE, isOfType, SENSOR } from "./spec/kinds";
import { readSensor } from "./spec/sensor";

/** Runs the agent's own validation, but allows for what Kustomize, Helm or Flux will fill in later. */
export const lintTriggers: LintRule = (manifest) => {
  const read = isOfType(manifest, SENSOR)
    ? readSensor
    : isOfType(manifest, EVENT_SOURCE)
      ? readEventSource
      : undefined;
  const lints = read?.(manifest).lints ?? [];
  const isPartial = lints.some(({ code, path }) => code === "MissingField" && path.length <= 2);
  return (
    lints
      .filter((lint) => !isPlaceholder(manifest, lint))
      // A Kustomize patch has only the fields that it changes.
      .map((lint) =>
        isPartial && /^(MissingField|UnknownDependency)$/.test(lint.code)
          ? { ...lint, severity: "hint" }
          : lint,
      )
  );
};

/** Flux's variables start with a letter, unlike the `${1}` of a regular expression's replacement. `$$` escapes one. */
const FLUX_VARIABLE = /(?<!\$)\$\{[A-Za-z_][^{}]*\}/g;

/** A template or a script as it may be once Flux has filled it in: with a number for each variable, or a word. */
export function substitutionsOf(text: string): string[] {
  return [...new Set(["0", "x"].map((value) => text.replace(FLUX_VARIABLE, value)))];
}

/** Flux fills in `${NAME}`, and Helm `{{ }}` wherever the field is not a template itself. */
function isPlaceholder(manifest: unknown, { path, code }: Lint): boolean {
  const value = valueAt(manifest, path);
  if (typeof value !== "string" || code === "UnknownField") return false;
  if (code === "InvalidTemplate") return substitutionsOf(value).some(isTemplate);
  return value.search(FLUX_VARIABLE) >= 0 || value.includes("{{");
}

function isTemplate(text: string): boolean {
  return parseSpec(text, (field) => field.parsed("Template", parseTemplate)).lints.length === 0;
}
