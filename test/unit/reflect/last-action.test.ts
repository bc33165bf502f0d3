import assert from "node:assert/strict";
import fc from "fast-check";
import { mirrorStamp, REFLECTED_AT } from "../../../shared/features/reflect/annotations";
import { lastActionOf } from "../../../shared/features/reflect/last-action";

describe("a mirror's last action", () => {
  it("is the write that made its stamp, whatever digits the time ends in", () => {
    const claim = { source: { namespace: "infra", name: "tls" }, automatic: true };
    const milliseconds = fc.constantFrom(0, 1, 10, 100, 120, 999);
    const writes = fc.constantFrom("create", "update");
    const property = fc.property(fc.nat(), milliseconds, writes, (seconds, ms, write) => {
      const time = new Date(seconds * 1000 + ms);
      assert.deepEqual(lastActionOf(mirrorStamp(claim, "1", time, write)[REFLECTED_AT], []), {
        action: `mirror ${write}d`,
        at: time.toISOString(),
        sources: [],
      });
    });
    fc.assert(property, { seed: 12, numRuns: 300 });
  });

  it("is absent for a stamp that the agent cannot have written", () => {
    for (const stamp of [
      undefined,
      "",
      "never",
      "2026-13-45T00:00:00+00:00",
      "2026-01-02T03:04:05.1234567+00:00",
    ])
      assert.equal(lastActionOf(stamp, []), undefined, stamp);
  });
});
