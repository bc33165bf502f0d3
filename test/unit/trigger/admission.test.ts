import assert from "node:assert/strict";
import { Admission } from "../../../agent/trigger/argo-objects/admission";
import { Emitter } from "../../../shared/util/emitter";

const SENSOR = {
  meta: { kind: "Sensor", namespace: "shop", name: "s", uid: "1" },
  spec: { account: "default" },
  lints: [],
  finalizers: [],
  createdAt: 0,
};

/** A gate whose caches hold the given objects, and every ServiceAccount. */
function gateWith(objects = {}) {
  const caches = {};
  const cache = ({ type, project }) => {
    const values = (objects[type.kind] ?? []).map(project);
    caches[type.kind] = {
      hasSynced: true,
      changed: new Emitter(),
      sightChanged: new Emitter(),
      blindSpot: () => undefined,
      get: () => true,
      values: () => values,
      index: (keysOf) => ({ get: (key) => values.filter((value) => keysOf(value).includes(key)) }),
    };
    return caches[type.kind];
  };
  const gate = new Admission({ settings: { ownNamespace: "undrift-system" }, watches: { cache } }, 0);
  gate.startWatches();
  return { gate, caches };
}

describe("the gate of Sensors and EventSources", () => {
  it("waits for its watches once, and stops nothing when a forbidden one loses its connection", () => {
    const { gate, caches } = gateWith();
    const reasons = [false, true, false].map((hasSynced) => {
      caches.Lease.hasSynced = hasSynced;
      return gate.admit(SENSOR).condition?.reason;
    });
    assert.deepEqual(reasons, ["Loading", undefined, undefined]);
  });

  it("puts in the status that it may not read ServiceAccounts, but not that it has yet to", () => {
    const { gate, caches } = gateWith();
    const written = ["blocked", "pending"].map((state) => {
      caches.ServiceAccount.blindSpot = () => ({ state });
      return gate.admit(SENSOR).isOurs;
    });
    assert.deepEqual(written, [true, false]);
  });

  it("stands back only for a Deployment in the object's own namespace", () => {
    const reasons = ["shop", "other"].map((namespace) => {
      const metadata = { namespace, name: "s-sensor-x", ownerReferences: [{ uid: "1", controller: true }] };
      return gateWith({ Deployment: [{ metadata }] }).gate.admit(SENSOR).condition?.reason;
    });
    assert.deepEqual(reasons, ["OwnedByArgo", undefined]);
  });
});
