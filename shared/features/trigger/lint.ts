import { isRecord } from "../../util/values";
import type { Lint, LintRule } from "../common/lint";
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

/** Flux fills in `${ }`, and Helm `{{ }}` wherever the field is not a template itself. */
function isPlaceholder(manifest: unknown, { path, code }: Lint): boolean {
  const value = path.reduce(
    (parent, step) => (isRecord(parent) || Array.isArray(parent) ? Reflect.get(parent, step) : undefined),
    manifest,
  );
  if (typeof value !== "string" || code === "UnknownField") return false;
  return value.includes("${") || (value.includes("{{") && code !== "InvalidTemplate");
}
