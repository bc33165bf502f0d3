import assert from "node:assert/strict";
import { metaOf } from "../../../agent/engine/watch/meta";

const DEPLOYMENTS = { apiVersion: "apps/v1", kind: "Deployment" };
const [NOW, OLD, OLDER] = [3_600_000, -60_000, -120_000].map((ms) => new Date(Date.now() + ms).toISOString());

/** An entry that owns fields of the spec, such as `ab` for the two fields `a` and `b`. */
const spec = (manager, time, fields = "a") => ({
  manager,
  time,
  fieldsV1: { "f:spec": Object.fromEntries([...fields].map((field) => [`f:${field}`, {}])) },
});
const status = (manager, time) => ({ manager, time, subresource: "status", fieldsV1: { "f:status": {} } });
const metaAfter = (previous, managedFields, { status, ...metadata } = {}) =>
  metaOf({ metadata: { uid: "1", managedFields, ...metadata }, status }, DEPLOYMENTS, previous);

describe("the writer of a version", () => {
  const busy = [spec("kubectl", NOW), status("controller", NOW)];
  const stamped = { annotations: { "undrift.dev/reloaded": "1" } };
  for (const [title, writer, before, after, changes] of [
    [
      "has the entry whose time moved",
      "a",
      [spec("a", OLD), spec("b", NOW)],
      [spec("a", NOW), spec("b", NOW)],
    ],
    [
      "gains the field",
      "a",
      [spec("a", NOW), spec("b", NOW, "bc")],
      [spec("a", NOW, "ab"), spec("b", NOW, "c")],
    ],
    ["owns the status that changed", "controller", busy, busy, { status: { ready: 1 } }],
    ["owns the spec if the generation moved", "kubectl", busy, busy, { generation: 2 }],
    [
      "has written within this second",
      "a",
      [spec("a", NOW), spec("b", OLD)],
      [spec("a", NOW), spec("b", OLD)],
    ],
    ["is unknown if two have", undefined, [spec("a", NOW), spec("b", NOW)], [spec("a", NOW), spec("b", NOW)]],
    [
      "is unknown if none has",
      undefined,
      [spec("a", OLD), spec("b", OLDER)],
      [spec("a", OLD), spec("b", OLDER)],
    ],
    ["is unknown for a removed field", undefined, [spec("a", NOW, "ab")], [spec("a", NOW)]],
    ["is unknown for a deletion", undefined, [spec("a", NOW)], [spec("a", NOW)], { deletionTimestamp: NOW }],
    ["is Undrift under Reloader's name", "undrift", busy, [...busy, spec("Reloader", NOW)], stamped],
    ["is Reloader itself without that mark", "Reloader", busy, [...busy, spec("Reloader", NOW)]],
  ]) {
    it(title, () => assert.equal(metaAfter(metaAfter(undefined, before), after, changes).writer, writer));
  }

  it("is, at first sight, the only manager with the latest time", () => {
    assert.equal(metaAfter(undefined, [spec("a", OLD), spec("b", OLDER)]).writer, "a");
    assert.equal(metaAfter(undefined, busy).writer, undefined);
    assert.equal(metaAfter(undefined, [spec("a", OLD), spec("autoscaler", undefined)]).writer, undefined);
  });
});
