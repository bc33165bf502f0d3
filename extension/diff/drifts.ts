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
