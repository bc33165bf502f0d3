import assert from "node:assert/strict";
import { Store } from "../../../agent/engine/watch/store";
import { lastWriteOf } from "../../../shared/kube/managed-fields";

const SECRETS = { apiVersion: "v1", kind: "Secret" };
const object = (name, version, namespace = "shop") => ({
  metadata: { namespace, name, uid: name, resourceVersion: String(version) },
});

function sinkOn(store) {
  const seen = [];
  store.addSink({
    project: ({ metadata }) => metadata.resourceVersion,
    put: (key, value, _, origin) => seen.push(`${origin} ${key}@${value}`),
    remove: (key, _, origin) => seen.push(`${origin} ${key} gone`),
  });
  return seen;
}

function listing(begun, ...objects) {
  for (const one of objects) begun.add(one);
  return begun;
}

describe("a watcher's store", () => {
  let store;
  let seen;
  beforeEach(() => {
    store = new Store(() => {});
    seen = sinkOn(store);
    listing(store.beginList(SECRETS), object("a", 8), object("b", 9), object("c", 9, "other")).commit("9");
    assert.equal(seen.splice(0)[0], "first-list shop/a@8");
  });

  it("shows nothing of a list until it commits, and then only what differs", () => {
    const relist = listing(store.beginList(SECRETS), object("a", 8), object("c", 10, "other"));
    assert.deepEqual(seen, []);
    relist.commit("10");
    assert.deepEqual(seen, ["list shop/b gone", "list other/c@10"]);
  });

  it("believes a list whose versions went back, as after a restore", () => {
    listing(store.beginList(SECRETS), object("a", 2)).commit("2");
    assert.equal(seen.at(-1), "list shop/a@2");
  });

  it("never goes back to an older version for an event", () => {
    store.put(object("a", 11), SECRETS, "own-write");
    store.put(object("a", 10), SECRETS, "event");
    store.put(object("a", 11), SECRETS, "event");
    assert.deepEqual(seen, ["own-write shop/a@11"]);
  });

  it("spares a new object when an old one of its name is deleted", () => {
    store.remove({ namespace: "shop", name: "a", uid: "an earlier a" }, "event");
    assert.deepEqual(seen, []);
  });

  it("gives a sink that comes late everything, and the others nothing twice", () => {
    const late = sinkOn(store);
    listing(store.beginList(SECRETS), object("a", 8), object("b", 9), object("c", 9, "other")).commit("9");
    assert.deepEqual([late.length, seen], [3, []]);
  });

  it("applies a partial list to its own scope only", () => {
    listing(store.beginPartialList(SECRETS, { namespace: "shop" }), object("a", 12)).commit("12");
    assert.deepEqual(seen, ["list shop/b gone", "list shop/a@12"]);
  });

  it("lets a watch or a write that has overtaken a partial list win", () => {
    const partial = listing(store.beginPartialList(SECRETS, { namespace: "shop", name: "b" }));
    store.put(object("b", 13), SECRETS, "own-write");
    assert.equal(partial.commit("12"), 0);

    store.lastResourceVersion = "14";
    assert.equal(listing(store.beginPartialList(SECRETS, { namespace: "shop" })).commit("13"), 0);
  });
});

describe("an object's last writer", () => {
  it("is never the placeholder that a first apply leaves", () => {
    const time = "2026-01-01T00:00:00Z";
    const entries = ["kubectl", "before-first-apply"].map((manager) => ({ manager, time }));
    assert.equal(lastWriteOf(entries).manager, "kubectl");
  });
});
