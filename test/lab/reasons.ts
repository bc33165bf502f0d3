import assert from "node:assert/strict";
import { REASON_CATALOGS } from "../../shared/protocol/reasons";

/** Fails if docs/reference/reasons.md would not explain a finding: its reason under its feature, with its state. */
export function assertCatalogued(findings) {
  const unexplained = findings.filter(({ feature, reason, state }) =>
    [feature, "common", "observe"].every(
      (name) => !REASON_CATALOGS[name]?.findings[reason]?.states.includes(state),
    ),
  );
  const lines = new Set(unexplained.map(({ feature, reason, state }) => `${feature}: ${reason} (${state})`));
  assert.deepEqual([...lines], [], `shared/protocol/reasons lacks ${[...lines].join(", ")}`);
}
