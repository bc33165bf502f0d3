import { refKey } from "../kube/objects";
import { type Finding, isProblem } from "./findings";

/**
 * The findings that count as problems. Whatever shows a number of problems gets it here, so that all agree.
 * A mirror's problem is not counted again if its source's finding is among these and already reports one.
 */
export function problemsAmong(findings: Iterable<Finding>): Finding[] {
  const problems = [...findings].filter(({ state }) => isProblem(state));
  const summaries = new Set(
    problems.flatMap(({ feature, object, parent }) => (parent ? [] : `${feature} ${refKey(object)}`)),
  );
  return problems.filter(({ feature, parent }) => !parent || !summaries.has(`${feature} ${refKey(parent)}`));
}
