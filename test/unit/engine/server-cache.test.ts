import assert from "node:assert/strict";
import { ServerCacheCheck } from "../../../agent/engine/watch/server-cache";
import { ApiError } from "../../../shared/kube/errors";

describe("the check of the API server's cache", () => {
  /** Whether the cache counts as behind after each of these answers, a minute apart. */
  async function isBehindAfter(...servers) {
    let now = 0;
    const check = new ServerCacheCheck(() => now);
    const results = [];
    for (const { takesMs, etcd, cache } of servers) {
      now += 60_000;
      await check.runIfDue(async (resourceVersion) => {
        if (resourceVersion === "0") return cache;
        now += takesMs;
        if (etcd instanceof Error) throw etcd;
        return etcd;
      });
      results.push(check.isBehind);
    }
    return results;
  }
  const healthy = { takesMs: 5, etcd: "90", cache: "90" };
  const cutOff = { takesMs: 3000, etcd: "90", cache: "7" };

  it("believes two waits in a row, and clears with the first prompt answer", async () => {
    assert.deepEqual(await isBehindAfter(cutOff, healthy, cutOff, cutOff, healthy), [
      false,
      false,
      false,
      true,
      false,
    ]);
  });

  it("takes a timeout for a wait, and learns nothing from a quick refusal", async () => {
    const timeout = { ...cutOff, etcd: new ApiError(504, {}) };
    const refusal = { takesMs: 5, etcd: new ApiError(429, {}) };
    assert.deepEqual(await isBehindAfter(timeout, timeout, refusal), [false, true, true]);
  });

  it("blames neither an old server, whose quiet cache always lags, nor a slow one", async () => {
    const old = { ...cutOff, takesMs: 5 };
    const slow = { ...healthy, takesMs: 4000 };
    assert.deepEqual(await isBehindAfter(old, old, slow, slow), [false, false, false, false]);
  });
});
