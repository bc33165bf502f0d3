import assert from "node:assert/strict";
import { once } from "node:events";
import { mock } from "node:test";
import { WatcherHealth } from "../../../agent/engine/watch/health";
import { LastChange, RewindError } from "../../../agent/engine/watch/rewind";
import { Store } from "../../../agent/engine/watch/store";
import { Reopen, WatchStream } from "../../../agent/engine/watch/stream";
import { ApiError } from "../../../shared/kube/errors";

const change = (version, name = "a", time = "10:00") => ({
  metadata: { name, uid: name, resourceVersion: String(version), managedFields: [{ time }] },
});
const silence = ({ signal }) => once(signal, "abort");
const outage = () => assert.fail("outage");
const expired = () => Promise.reject(new ApiError(410, {}));
const ends = () => {};
const sends =
  (...objects) =>
  ({ onEvent }) => {
    for (const object of objects) onEvent(object.metadata.name ? "MODIFIED" : "BOOKMARK", object);
  };
const bookmark = (version) => change(version, "");

/** A stream that has listed at version 9000. The server answers each watch with the next of `watches`. */
function streamOn({ cache = "9900", etcd = "9900", probeAfterMs = 60_000, call = {}, newest }, ...watches) {
  const queries = [];
  const client = {
    list: async ({ query }) => {
      const answer = query.resourceVersion === "0" ? cache : etcd;
      if (answer instanceof Error) throw answer;
      return answer;
    },
    watch: async (watch) => {
      queries.push(watch.query);
      watch.onOpen();
      await watches.shift()(watch);
    },
  };
  const [store, health] = [new Store(() => {}), new WatcherHealth(() => {})];
  store.lastResourceVersion = "9000";
  const timing = { probeAfterMs, watchSeconds: [300, 600], overdueSeconds: 3 };
  const stream = new WatchStream({ client, store, health, call: { resource: {}, ...call }, timing, newest });
  return { store, health, queries, follow: () => stream.follow(new AbortController()) };
}

describe("a silent watch", () => {
  afterEach(() => mock.timers.reset());

  it("is replayed by a short watch when the server is ahead, and then watched at length again", async () => {
    const { store, queries, follow } = streamOn({ probeAfterMs: 1 }, silence, ends, ends);
    await assert.rejects(follow(), Reopen);
    await follow();
    await follow();
    assert.deepEqual(
      [queries.map(({ timeoutSeconds }) => timeoutSeconds >= 300), store.lastResourceVersion],
      [[true, false, true], "9000"],
    );
  });

  it("is replayed too while the server refuses its probes", async () => {
    const { follow } = streamOn({ probeAfterMs: 1, cache: new ApiError(429, {}) }, silence);
    await assert.rejects(follow(), Reopen);
  });

  it("is not called live again just because a new watch has opened", async () => {
    mock.timers.enable({ apis: ["setTimeout"] });
    const outlives = () => mock.timers.tick(603_000);
    const { health, follow } = streamOn({ probeAfterMs: 10 ** 9 }, outlives, ends, ends);
    await assert.rejects(follow(), /outlived/);
    await follow();
    assert.equal(health.state, "stale");
    await follow();
    assert.equal(health.state, "live");
  });
});

describe("a watch that resumes after a fault", () => {
  afterEach(() => mock.restoreAll());

  /** The watch delivers one change at 9100 and a bookmark at 9200, and breaks. */
  async function broken(server, ...watches) {
    const first = (watch) => outage(sends(change(9100), bookmark(9200))(watch));
    const stream = streamOn(server, first, ...watches);
    await assert.rejects(stream.follow(), /outage/);
    stream.health.enter("stale");
    return stream;
  }

  it("is not opened if etcd has gone back", async () => {
    const { queries, follow } = await broken({ etcd: "9150" });
    await assert.rejects(follow(), RewindError);
    assert.equal(queries.length, 1);
  });

  it("is live only once the server has repeated the last change", async () => {
    const { store, health, queries, follow } = await broken({}, ends, sends(change(9100), change(9300)));
    await follow();
    assert.equal(health.state, "stale");
    await follow();
    assert.deepEqual(
      [queries[2].resourceVersion, health.state, store.lastResourceVersion],
      ["9099", "live", "9300"],
    );
  });

  for (const [name, ...replay] of [
    ["another object at that version", change(9100, "b")],
    ["the same object and version at another time", change(9100, "a", "10:05")],
    ["a later change first", change(9300)],
    ["only a bookmark", bookmark(9900)],
    ["a change where the first watch had none", change(9100), change(9150, "b")],
  ]) {
    it(`finds a restore that etcd has caught up with, from ${name}`, async () => {
      const { follow } = await broken({}, sends(...replay));
      await assert.rejects(follow(), RewindError);
    });
  }

  it("finds a restore from a whole watch with no event, and lists again if the server's cache is behind", async () => {
    let now = 0;
    mock.method(performance, "now", () => now);
    const runsItsTime = () => (now += 5000);
    await assert.rejects((await broken({}, runsItsTime)).follow(), RewindError);
    const behind = await broken({ cache: "9050" }, runsItsTime);
    await assert.rejects(behind.follow(), Reopen);
    assert.equal(behind.store.lastResourceVersion, undefined);
  });

  it("needs a list if the last change has expired, unless other changes can have pushed it out", async () => {
    await assert.rejects((await broken({}, expired)).follow(), { status: 410 });

    const filtered = await broken({ call: { namespace: "shop" } }, expired, ends);
    const listed = streamOn({ newest: new LastChange(change(50).metadata, false) }, outage, expired, ends);
    await assert.rejects(listed.follow(), /outage/);
    for (const { follow } of [filtered, listed]) {
      await assert.rejects(follow(), Reopen);
      await follow();
    }
    assert.deepEqual(
      [filtered, listed].map(({ queries }) => queries.slice(1).map((query) => query.resourceVersion)),
      [
        ["9099", "9200"],
        ["49", "9000"],
      ],
    );
  });
});
