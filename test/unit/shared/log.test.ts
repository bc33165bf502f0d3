import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { batched, createLog } from "../../../shared/util/log";

describe("the log", () => {
  it("writes the lines of one turn at once, in order, and on demand", async () => {
    const writes = [];
    const output = batched((text) => writes.push(text.replace(/time=\S+ /g, "")));
    const log = createLog("info", "text", output.write);
    log.info("one", { a: 1, absent: undefined });
    log.warn("two words", { text: 'say "hi"\u009b' });
    await nextTurn();
    log.info("last");
    output.flush();
    await nextTurn();
    assert.deepEqual(writes, [
      'level=info msg=one a=1\nlevel=warn msg="two words" text="say \\"hi\\"\\u009b"\n',
      "level=info msg=last\n",
    ]);
  });
});
