import { compareStates, type Finding, isProblem } from "../../protocol/findings";
import type { AgentStatus } from "../../protocol/status";

/** A mirror's problem is not counted again if its source's finding already reports one. */
export function problemsIn(status: AgentStatus): Finding[] {
  const isReported = ({ parent, feature }: Finding): boolean =>
    parent !== undefined &&
    status
      .findingsOn(parent)
      .some((above) => above.feature === feature && !above.parent && isProblem(above.state));
  return [...status.findings.values()].filter((finding) => isProblem(finding.state) && !isReported(finding));
}

export function worstFirst(a: Finding, b: Finding): number {
  return (
    compareStates(a.state, b.state) ||
    compareText(a.object.namespace, b.object.namespace) ||
    compareText(a.object.name, b.object.name) ||
    compareText(a.id, b.id)
  );
}

function compareText(a = "", b = ""): number {
  return a === b ? 0 : a < b ? -1 : 1;
}
