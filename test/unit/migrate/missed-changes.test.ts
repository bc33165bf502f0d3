import assert from "node:assert/strict";
import { comparePodAges, dataWrittenAt } from "../../../agent/migrate/missed-changes";
import { ref } from "../client/fixtures";

describe("a dry run with no ledger", () => {
  for (const [title, starts, writtenAt, reason] of [
    ["doubts a workload with one pod older than its config", ["T3", "T1"], "T2", "PodsPredateConfig"],
    ["does not doubt a pod of the same second", ["T2"], "T2", undefined],
    ["does not doubt a workload with no pods", [], "T2", undefined],
    ["says so if the config has no date", ["T1"], undefined, "NoBaselines"],
  ]) {
    it(title, () =>
      assert.equal(comparePodAges(starts, [{ source: ref("Secret shop/db"), writtenAt }]).reason, reason),
    );
  }

  it("dates a source by the managers of its data alone", () => {
    const managedFields = [
      { time: "T1", fieldsV1: { "f:data": { "f:password": {} } } },
      { time: "T2", fieldsV1: { "f:metadata": {} } },
    ];
    assert.equal(dataWrittenAt({ metadata: { managedFields }, data: { password: "" } }), "T1");
  });
});
