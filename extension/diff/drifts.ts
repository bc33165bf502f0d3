import { explainAbsence } from "../../shared/client/status/absence";
import { displayFinding } from "../../shared/client/status/display";
import { isPause } from "../../shared/client/status/pauses";
import { worstFirst } from "../../shared/client/status/problems";
import type { StatusView } from "../../shared/client/status/status-view";
import { describeRef, type ObjectRef } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import type { AgentStatus } from "../../shared/protocol/status";

/** The findings that list differing fields: this one, or for a source of mirrors, those of its mirrors. */
export function driftsOf(finding: Finding, status: AgentStatus): Finding[] {
  if (finding.podDifferences || finding.mirrorDifferences) return [finding];
  const hasMirrorsBehind = finding.feature === "reflect" && !finding.parent && finding.state !== "in-sync";
  return (hasMirrorsBehind ? finding.related : [])
    .flatMap((mirror) => status.findingsOn(mirror))
    .filter((mirror) => mirror.mirrorDifferences);
}

/** Why there is no diff to show for an object. It says that nothing differs only if the agent has seen that. */
export function explainNoDrift(object: ObjectRef, view: StatusView): string {
  const name = describeRef(object);
  const findings = view.status.findingsOn(object).filter((finding) => !isPause(finding));
  const shown = findings.sort(worstFirst).map((finding) => displayFinding(finding, view));
  const [worst] = shown;
  if (!worst) return `${name} was not compared. ${explainAbsence(object, [], view).message}`;
  const caveat = shown.find((each) => each.caveat)?.caveat;
  if (caveat) return `Undrift cannot tell now whether ${name} differs: ${caveat}.`;
  return worst.state === "in-sync"
    ? `The agent has found no field that differs in ${name}.`
    : `There are no fields to compare for ${name}. ${worst.message}`;
}
