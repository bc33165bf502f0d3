import assert from "node:assert/strict";
import { once } from "node:events";
import { WatcherHealth } from "../../../agent/engine/watch/health";
import { Reopen, WatchStream } from "../../../agent/engine/watch/stream";

/** A server whose watches stay silent until `ends` says otherwise. */
function silentServer({ cache, etcd, ends = () => false }) {
  const timeouts = [];
  const client = {
    list: async ({ query }) => (query.resourceVersion === "0" ? cache : etcd),
    watch: async ({ query, onOpen, signal }) => {
      timeouts.push(Number(query.timeoutSeconds));
      onOpen();
      if (!ends(timeouts.length)) await once(signal, "abort");
    },
  };
  const [store, health] = [{ lastResourceVersion: "9000" }, new WatcherHealth(() => {})];
  const stream = new WatchStream({ client, store, health, call: {}, probeAfterMs: 1 });
  return { store, timeouts, follow: () => stream.follow(new AbortController()) };
}

describe("a silent watch", () => {
  it("gives up its position when etcd has gone back", async () => {
    const outage = (watches) => watches === 1 && assert.fail("outage");
    const { store, follow } = silentServer({ cache: "5000", etcd: "5001", ends: outage });
    await assert.rejects(follow(), /outage/);
    await assert.rejects(follow(), /earlier version/);
    assert.equal(store.lastResourceVersion, undefined);
  });

  it("is replayed by a short watch when the server is ahead, and then watched at length again", async () => {
    const { store, timeouts, follow } = silentServer({
      cache: "9001",
      etcd: "9001",
      ends: (watches) => watches > 1,
    });
    await assert.rejects(follow(), Reopen);
    await follow();
    await follow();
    assert.deepEqual(
      [timeouts.map((seconds) => seconds >= 300), store.lastResourceVersion],
      [[true, false, true], "9000"],
    );
  });
});
