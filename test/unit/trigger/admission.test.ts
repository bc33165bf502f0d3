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

/** An admission whose caches hold the given objects, and every ServiceAccount. */
function admissionWith(objects = {}) {
  const caches = {};
  const cache = ({ type, project }) => {
    const values = (objects[type.kind] ?? []).map(project);
    caches[type.kind] = {
      hasSynced: true,
      changed: new Emitter(),
      syncChanged: new Emitter(),
      whyUnreadable: () => undefined,
      get: () => true,
      values: () => values,
      index: (keysOf) => ({ get: (key) => values.filter((value) => keysOf(value).includes(key)) }),
    };
    return caches[type.kind];
  };
  const admission = new Admission({ settings: { ownNamespace: "undrift-system" }, watches: { cache } }, 0);
  admission.startWatches();
  return { admission, caches };
}

describe("the admission of Sensors and EventSources", () => {
  it("waits for its watches once, and stops nothing when a forbidden one loses its connection", () => {
    const { admission, caches } = admissionWith();
    const reasons = [false, true, false].map((hasSynced) => {
      caches.Lease.hasSynced = hasSynced;
      return admission.admit(SENSOR).condition?.reason;
    });
    assert.deepEqual(reasons, ["Loading", undefined, undefined]);
  });

  it("puts in the status that it may not read ServiceAccounts, but not that it has yet to", () => {
    const { admission, caches } = admissionWith();
    const written = ["blocked", "pending"].map((state) => {
      caches.ServiceAccount.whyUnreadable = () => ({ state });
      return admission.admit(SENSOR).writesStatus;
    });
    assert.deepEqual(written, [true, false]);
  });

  it("stands back only for a Deployment in the object's own namespace", () => {
    const reasons = ["shop", "other"].map((namespace) => {
      const metadata = { namespace, name: "s-sensor-x", ownerReferences: [{ uid: "1", controller: true }] };
      return admissionWith({ Deployment: [{ metadata }] }).admission.admit(SENSOR).condition?.reason;
    });
    assert.deepEqual(reasons, ["OwnedByArgo", undefined]);
  });
});
