import { type Finding, isProblem } from "../../shared/protocol/findings";
import { entryOf } from "../../shared/util/maps";

const MAX_SERIES = 1000;
const MAX_SERIES_PER_NAMESPACE = 100;

/**
 * Chooses the problems that get a series of their own. Namespaces take turns, and within one the oldest go
 * first, so that a new problem does not end an alert that is firing.
 */
export function chooseProblems(findings: readonly Finding[]): { named: Finding[]; omitted: number } {
  const byNamespace = new Map<string | undefined, Finding[]>();
  const problems = findings.filter(({ state }) => isProblem(state));
  problems.sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
  for (const problem of problems) entryOf(byNamespace, problem.object.namespace, () => []).push(problem);
  const named = [...byNamespace.values()]
    .flatMap((own) => own.slice(0, MAX_SERIES_PER_NAMESPACE).map((finding, turn) => ({ finding, turn })))
    .sort((a, b) => a.turn - b.turn)
    .slice(0, MAX_SERIES)
    .map(({ finding }) => finding);
  return { named, omitted: problems.length - named.length };
}
