import type { FindingIndex } from "../../protocol/finding-index";
import type { AgentStatus } from "../../protocol/status";

export function indexOf(status: AgentStatus): FindingIndex {
  return status.findings;
}
