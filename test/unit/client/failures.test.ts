import assert from "node:assert/strict";
import { asSentence } from "../../../shared/client/cluster/failures";

describe("a failure as a sentence", () => {
  it("gives a plain word a capital, and leaves a name as the user wrote it", () => {
    const texts = ["no such kind", "notes.txt is empty", "logs/audit is empty", "audit-1 is empty"];
    assert.deepEqual(texts.map(asSentence), ["No such kind.", ...texts.slice(1).map((text) => `${text}.`)]);
  });
});
