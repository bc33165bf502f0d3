import assert from "node:assert/strict";
import { metaOf } from "../../../agent/engine/watch/meta";
import { HourHistory } from "../../../agent/observe/history";
import { ObservedWrites } from "../../../agent/observe/observed-writes";

const RESOURCE = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true };
const owning = (manager, fieldsV1) => ({ manager, time: "2026-01-01T00:00:00Z", fieldsV1 });
const ownsData = (manager, key) => owning(manager, { "f:data": { [`f:${key}`]: {} } });

function observer() {
  let now = 0;
  let version = 0;
  const history = new HourHistory(() => now);
  const observed = new ObservedWrites(history, () => now);
  const write = (body, managedFields, name = "busy") => {
    const metadata = { namespace: "a", name, resourceVersion: String(++version), managedFields };
    const object = { ...body, metadata: { ...body.metadata, ...metadata } };
    observed.record(metaOf(object, RESOURCE), object);
    return object;
  };
  const wait = (seconds) => (now += seconds * 1000);
  /** Runs a step once a second, and gives what is reported then. */
  const loop = (step, seconds = 10) => {
    for (let second = 0; second < seconds; second++, wait(1)) step(second);
    return observed.review();
  };
  return { observed, history, write, wait, loop };
}

describe("other clients' writes", () => {
  const seconds = Math.floor(Date.now() / 1000);
  const values = [
    ["RFC 3339", (n) => `2026-03-01T10:00:0${n}Z`, true],
    ["a time in JSON", (n) => `{"holder":"a","renewTime":"2026-03-01T10:00:0${n}.123456Z"}`, true],
    ["Go's format", (n) => `Probed 2026-03-01 10:00:0${n}.5 +0000 UTC m=+1${n}.25\nHealthy`, true],
    ["Unix seconds", (n) => String(seconds + n), true],
    ["Unix milliseconds", (n) => (seconds + n) * 1000, true],
    ["a counter of ten digits", (n) => String(1_000_000_000 + n), false],
    ["a time and a counter", (n) => `2026-03-01T10:00:0${n}Z run ${n}`, false],
  ];
  for (const [name, valueAt, isTimestamp] of values) {
    it(`calls ${name} ${isTimestamp ? "only" : "more than"} a timestamp`, () => {
      const { write, loop } = observer();
      const [report] = loop((n) =>
        write({ data: { at: valueAt(n), same: "x" } }, [ownsData("scaler", "at")]),
      );
      const change = isTimestamp ? "only a timestamp" : "data.at";
      assert.equal(report.summary, `rewritten 10 times in the last minute by scaler: ${change}`);
      assert.deepEqual(report.details, ["data.at: at least 8 changes by scaler"]);
    });
  }

  it("does not say that only a timestamp changes when it sees only metadata", () => {
    const { write, loop } = observer();
    const partial = (n) => ({
      kind: "PartialObjectMetadata",
      metadata: { annotations: { "a.io/at": `2026-03-01T10:00:0${n}Z` } },
    });
    const [report] = loop((n) => write(partial(n), [owning("scaler", {})]));
    assert.match(report.summary, /scaler: metadata\.annotations\["a\.io\/at"\]$/);
  });

  it("finds a fight over a field of a keyed list, though the managers' times are equal", () => {
    const { write, loop } = observer();
    const container = (name, field) => ({ "f:containers": { [`k:{"name":"${name}"}`]: { [field]: {} } } });
    const [report] = loop((n) =>
      write(
        {
          containers: [
            { name: "proxy", image: "p" },
            { name: "web", image: `v${n % 2}` },
          ],
        },
        [
          owning(n % 2 ? "flux" : "updater", container("web", "f:image")),
          owning("injector", container("proxy", "f:image")),
        ],
      ),
    );
    assert.equal(report.summary, "flux and updater fight over containers[1].image");
  });

  it("sees no fight where each manager keeps to its own field", () => {
    const { write, loop } = observer();
    const managers = [ownsData("one", "a"), ownsData("two", "b")];
    const [report] = loop((n) => write({ data: { a: Math.ceil(n / 2), b: Math.floor(n / 2) } }, managers));
    assert.equal(report.reason, "HotLoop");
    assert.deepEqual(report.details, [
      "data.b: at least 4 changes by two",
      "data.a: at least 4 changes by one",
    ]);
  });

  it("reports neither a burst, nor Kubernetes' own writes, nor a loop that has ended", () => {
    const { observed, write, wait, loop } = observer();
    for (let n = 0; n < 100; n++) write({ data: { n } }, [ownsData("helm", "n")], "burst");
    assert.deepEqual(
      loop((n) => write({ data: { n } }, [ownsData("kubelet", "n")], "pod")),
      [],
    );
    assert.equal(loop((n) => write({ data: { n } }, [ownsData("scaler", "n")])).length, 1);
    wait(20);
    assert.deepEqual(observed.review(), []);
  });

  it("counts a write once when two watches bring it", () => {
    const { observed, write } = observer();
    const object = write({ data: {} }, [ownsData("helm", "n")]);
    observed.record(metaOf(object, RESOURCE), object);
    assert.equal(observed.rates()[0].recent, 1);
  });

  it("names a loop's field while hundreds of other objects change in passing", () => {
    const { write, loop } = observer();
    const touchAll = (n) => {
      for (let other = 0; other < 200; other++) write({ data: { n } }, [ownsData("helm", "n")], `o${other}`);
    };
    loop(touchAll, 2);
    const reports = loop((n) => write({ data: { n } }, [ownsData("scaler", "n")]));
    assert.deepEqual(
      reports.map(({ summary }) => summary),
      ["rewritten 10 times in the last minute by scaler: data.n"],
    );
  });

  it("still reports a loop on an object with too many fields to follow", () => {
    const { write, loop } = observer();
    const [report] = loop((n) => write({ items: Array(5000).fill(n) }, [owning("scaler", {})]));
    assert.equal(report.summary, "rewritten 10 times in the last minute by scaler");
  });

  it("keeps an hour of whole steps", () => {
    const { history, write, wait, loop } = observer();
    loop((n) => write({ data: { n } }, []), 40);
    assert.deepEqual(history.report().observedWrites, [15, 15]);
    wait(3600 - 25);
    assert.deepEqual(history.report().observedWrites, [15, 10, ...Array(238).fill(0)]);
  });
});
