import { mirrorFieldsOf, podFieldsOf } from "../../shared/protocol/details";
import { type Finding, isProblem } from "../../shared/protocol/findings";
import type { AgentStatus } from "../../shared/protocol/status";

/** The findings with fields to compare that a finding stands for: itself, or those of a source's mirrors. */
export function driftsOf(finding: Finding, status: AgentStatus): Finding[] {
  if (podFieldsOf(finding).length > 0 || mirrorFieldsOf(finding).length > 0) return [finding];
  const isSummary = finding.feature === "reflect" && !finding.parent && finding.state !== "in-sync";
  return (isSummary ? finding.related : [])
    .flatMap((mirror) => status.findingsOn(mirror))
    .filter((mirror) => mirrorFieldsOf(mirror).length > 0);
}

const NOT_ABOUT_OLD_CONFIG = [
  "NothingToWatch",
  "OnlyInArguments",
  "StoringBaseline",
  "LedgerFull",
  "Reverted",
];

/** Whether a workload's pods run on older config than the cluster holds, or may. */
export function runsOldConfig({ feature, state, reason, related }: Finding): boolean {
  const isBehind = state === "pending" || isProblem(state);
  return feature === "reload" && isBehind && related.length > 0 && !NOT_ABOUT_OLD_CONFIG.includes(reason);
}

/** A workload's finding names the sources that have changed in its message, among the first three. */
export function isBehindOn({ message }: Finding, { kind, name }: Finding["object"]): boolean {
  return message
    .split(`${kind} ${name}`)
    .slice(1)
    .some((rest) => !/^\.?[\w-]/.test(rest));
}
