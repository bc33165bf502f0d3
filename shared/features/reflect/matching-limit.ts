import { ALLOWED_NAMESPACES } from "./annotations";
import { stepsOfRule } from "./namespace-rule";
import type { ReflectedObject } from "./projection";

/** What it may cost to match one namespace against the sources of another. The parser limits each source. */
export const MATCHING_STEPS = { object: Number.POSITIVE_INFINITY, namespace: 1_000_000 };

const OVER_MATCHING_LIMIT = {
  key: ALLOWED_NAMESPACES,
  message:
    "the patterns and selectors of the sources in this namespace cost too much together, and this source's are among the costliest; use plain names or fewer repeats",
};

export function stepsOf(object: ReflectedObject | undefined): number {
  const rules = object?.source?.rules;
  return stepsOfRule(rules?.allowed) + stepsOfRule(rules?.auto);
}

/** The object as it counts while it is over its namespace's limit. */
export function overLimit(object: ReflectedObject | undefined): ReflectedObject | undefined {
  if (!object?.source) return object;
  const problems = [OVER_MATCHING_LIMIT];
  const rules = { ...object.source.rules, problems };
  return { ...object, source: { ...object.source, rules, problems, rulesKey: "over the limit" } };
}
