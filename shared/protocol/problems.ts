import { refKey } from "../kube/objects";
import { type Finding, isProblem } from "./findings";

/** The findings that count as problems. Whatever shows a number of problems gets it here, so that all agree. */
export function problemsAmong(findings: Iterable<Finding>): Finding[] {
  return withoutSummarized([...findings].filter(({ state }) => isProblem(state)));
}

/** Leaves out a mirror's finding if that of its source is among these, so that nothing is counted twice. */
export function withoutSummarized(findings: readonly Finding[]): Finding[] {
  if (!findings.some(({ parent }) => parent)) return [...findings];
  const summaries = new Set(
    findings.flatMap(({ feature, object, parent }) => (parent ? [] : `${feature} ${refKey(object)}`)),
  );
  return findings.filter(({ feature, parent }) => !parent || !summaries.has(`${feature} ${refKey(parent)}`));
}
