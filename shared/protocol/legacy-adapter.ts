import { stepsOf } from "../kube/field-path";
import type { ObjectRef } from "../kube/objects";
import { splitList } from "../util/text";
import { MISSING_SOURCE_RULE } from "./details";
import type { MirrorDifference, PodDifference, SourceEffect } from "./finding-fields";
import type { FindingFields } from "./findings";
import { type Finding, isProblem } from "./findings";

// An agent of release 0.1.0 sends no typed fields, and an Event has none. This derives them from the text.
// It is the only client code that parses a summary, a message or a detail. The patterns are 0.1.0's wording.

const RULE = /^Rule: (.*)$/s;
const ONLY_KEYS = /; only these keys count: (.*)$/s;
const MIRROR_COUNT = /^(?:(\d+) of )?(\d+) mirrors? (?:not )?in sync/;
const MIRROR_FIELD = /^(.*): differs from the source$/s;
const EFFECT = /^(\w+) (\S+)( \(not found\))?: (a change restarts (it|nothing), because .*)$/s;
const POD_FIELD =
  /^(?:([^\s:]+): )?(\S+): (pod (.*?), spec (.*)|the values differ|(?:changed|removed) since the pod was made)$/s;

/** With these reasons, a source that the message names has not changed. */
const REASONS_WITHOUT_CHANGE = [
  "NothingToWatch",
  "OnlyInArguments",
  "StoringBaseline",
  "LedgerFull",
  "Reverted",
];

/** Adds the typed fields that the finding's text gives. A field that the finding already has is kept. */
export function withDerivedFields(finding: Finding): Finding {
  const fields = Object.entries(deriveFields(finding)).filter(([, value]) =>
    Array.isArray(value) ? value.length > 0 : value !== undefined,
  );
  return { ...Object.fromEntries(fields), ...finding };
}

function deriveFields(finding: Finding): FindingFields {
  const { feature, summary, details = [] } = finding;
  switch (feature) {
    case "reflect": {
      const [rule] = details.flatMap((line) => RULE.exec(line)?.[1] ?? []);
      return {
        rule,
        mirroredKeys: parseOnlyKeys(rule ?? ""),
        mirrors: parseMirrorCount(summary),
        mirrorDifferences: details.flatMap((line) => parseMirrorDifference(line) ?? []),
      };
    }
    case "reload":
      return {
        changedSources: parseChangedSources(finding),
        effects: details.flatMap((line) => parseEffect(line, finding) ?? []),
      };
    case "rollout":
      return { podDifferences: details.flatMap((line) => parsePodDifference(line) ?? []) };
    default:
      return {};
  }
}

function parseOnlyKeys(line: string): string[] | undefined {
  const keys = ONLY_KEYS.exec(line)?.[1];
  return keys === undefined ? undefined : splitList(keys);
}

/** `3 mirrors in sync`, or `1 of 3 mirrors not in sync (…)` */
function parseMirrorCount(summary: string): FindingFields["mirrors"] {
  const [, behind = 0, total] = MIRROR_COUNT.exec(summary) ?? [];
  return total ? { total: Number(total), inSync: Number(total) - Number(behind) } : undefined;
}

function parseMirrorDifference(line: string): MirrorDifference | undefined {
  const [part, key] = stepsOf(MIRROR_FIELD.exec(line)?.[1] ?? "").slice(-2);
  return part && key ? { part, key } : undefined;
}

/** The message names only the first three, and no other text says which the rest are. */
function parseChangedSources({ state, reason, message, related }: Finding): ObjectRef[] {
  if ((state !== "pending" && !isProblem(state)) || REASONS_WITHOUT_CHANGE.includes(reason)) return [];
  return related.filter(({ kind, name }) =>
    message
      .split(`${kind} ${name}`)
      .slice(1)
      // "ConfigMap app" also begins "ConfigMap app-extra".
      .some((rest) => !/^\.?[\w-]/.test(rest)),
  );
}

function parseEffect(line: string, { state, reason, related }: Finding): SourceEffect | undefined {
  const [, kind, name, notFound, rule, whatRestarts] = EFFECT.exec(line) ?? [];
  const source = related.find((one) => one.kind === kind && one.name === name);
  if (!source || !rule) return undefined;
  // NoBaselines is inactive only because a dry run cannot date the source. A change would still restart it.
  const isExempt = state === "inactive" && reason !== "NoBaselines";
  const keys = parseOnlyKeys(line);
  // Creating a source that never existed restarts nothing, while recreating a deleted one may. The line does not
  // say which it is, so this takes the common case, as 0.1.0's own clients do.
  if (whatRestarts === "it" && notFound)
    return { source, restarts: false, rule: MISSING_SOURCE_RULE, ...(keys && { keys }) };
  return { source, restarts: whatRestarts === "it" && !isExempt, rule, ...(keys && { keys }) };
}

function parsePodDifference(line: string): PodDifference | undefined {
  const [, group, field, description, pod, spec = ""] = POD_FIELD.exec(line) ?? [];
  if (!field || !description) return undefined;
  return {
    ...(group && { group }),
    field,
    description,
    ...(pod !== undefined && { values: { pod, spec } }),
    pods: [],
  };
}
