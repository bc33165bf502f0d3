import assert from "node:assert/strict";
import { explainUnwritten } from "../../../agent/engine/write/write-result";
import { rewordForUser } from "../../../agent/local/user-rights";

describe("a finding of the agent on a user's machine", () => {
  const reword = rewordForUser([{ name: "fifth", cannotReadReasons: ["WidgetsUnseen"] }]);
  const publisher = { feature: "fifth" };

  it("says what an installed agent would do, whatever the feature and its wording", () => {
    const hold = { outcome: "held", reason: "DryRun", because: "it is a dry run" };
    const { condition } = explainUnwritten(hold, "polish the widget", "widget is dull");
    const { summary, message, actions } = reword(
      { ...condition, message: "Other words.", actions: ["pause", "restart"] },
      publisher,
    );
    assert.deepEqual(
      [summary, message, actions],
      ["widget is dull", "An installed agent would polish the widget.", ["restart"]],
    );
  });

  it("is inactive if the user may not read what it needs, and blocked for any other cause", () => {
    const stateOf = (reason) => reword({ state: "blocked", reason, summary: "" }, publisher).state;
    assert.deepEqual(["Forbidden", "WidgetsUnseen", "Rejected"].map(stateOf), [
      "inactive",
      "inactive",
      "blocked",
    ]);
  });
});
