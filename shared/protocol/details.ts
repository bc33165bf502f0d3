import { extendPath } from "../kube/field-path";
import type { ObjectRef } from "../kube/objects";
import { splitList } from "../util/text";
import type { Finding } from "./findings";

// A finding's details are lines for people. A few have a fixed form, so that a client can read them too.

const RULE = "Rule: ";
const ONLY_KEYS = "; only these keys count: ";
const DIFFERS = "differs from the source";
const LINK = /^( \(not found\))?: a change restarts (it|nothing), because /;
const POD_FIELD =
  /^(?:([^\s:]+): )?(\S+): (pod (.*?), spec (.*)|the values differ|(?:changed|removed) since the pod was made)$/s;

/** What a change to one source does to one workload. */
export interface Effect {
  restarts: boolean;
  /** The sentence that says why. */
  rule: string;
  /** Undefined if every key counts. */
  keys?: string[];
}

/** A field in which pods differ from their owner's spec. */
export interface PodField {
  group?: string;
  /** The end of its path in the owner. */
  field: string;
  /** `pod 512Mi, spec 700Mi` */
  difference: string;
  /** Absent where the values may be secret, or are not known. */
  values?: { pod: string; spec: string };
}

export function ruleDetail(rule: string): string {
  return RULE + rule;
}

export function ruleOf({ details = [] }: Finding): string | undefined {
  return details.find((line) => line.startsWith(RULE))?.slice(RULE.length);
}

export function mirrorFieldDetail(part: string, key: string): string {
  return `${extendPath(part.endsWith("s") ? `metadata.${part}` : part, key)}: ${DIFFERS}`;
}

/** The paths at which a mirror differs from its source. */
export function mirrorFieldsOf({ details = [] }: Finding): string[] {
  const ending = `: ${DIFFERS}`;
  return details.filter((line) => line.endsWith(ending)).map((line) => line.slice(0, -ending.length));
}

export function withOnlyKeys(line: string, keys: readonly string[]): string {
  return line + ONLY_KEYS + keys.join(", ");
}

/** Undefined if every key counts. */
export function onlyKeysIn(line = ""): string[] | undefined {
  const [, keys] = line.split(ONLY_KEYS);
  return keys === undefined ? undefined : splitList(keys);
}

export function withoutRestart({ kind, name }: Pick<ObjectRef, "kind" | "name">, because: string): string {
  return `${kind} ${name}: a change restarts nothing, because ${because}`;
}

/** Undefined unless the finding is a workload's, and says what a change to this source does. */
export function effectOn(workload: Finding, { kind, name }: ObjectRef): Effect | undefined {
  if (workload.feature !== "reload") return undefined;
  // A dry run that cannot date a source is inactive too, but only for want of a verdict.
  const isExempt = workload.state === "inactive" && workload.reason !== "NoBaselines";
  const head = `${kind} ${name}`;
  for (const line of workload.details ?? []) {
    const [opening, missing, whom] = (line.startsWith(head) && LINK.exec(line.slice(head.length))) || [];
    if (!opening) continue;
    return {
      // First sight of a source is a baseline, and restarts nothing.
      restarts: whom === "it" && !missing && !isExempt,
      rule: line.slice(line.indexOf(": ") + 2),
      keys: onlyKeysIn(line),
    };
  }
  return undefined;
}

export function podFieldsOf({ feature, details = [] }: Finding): PodField[] {
  return (feature === "rollout" ? details : []).flatMap((line) => {
    const [, group, field, difference = "", pod, spec = ""] = POD_FIELD.exec(line) ?? [];
    return field ? { group, field, difference, values: pod === undefined ? undefined : { pod, spec } } : [];
  });
}
