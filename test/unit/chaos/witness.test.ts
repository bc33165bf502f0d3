import assert from "node:assert/strict";
import { keyOf } from "../../chaos/truth";
import { Witness } from "../../chaos/witness";
import { mirroringTo, reflecting } from "../../cluster/reflect/objects";
import { configMap, deployment, encoded, manifest, natsCluster, refOf, secret } from "../../lab";

const limits = (memory) => ({ resources: { limits: { memory } } });

/** A cluster in which all is right. */
function rightCluster() {
  const pod = (name, labels, container = {}) =>
    manifest("v1", "Pod", name, {
      labels,
      spec: { containers: [container] },
      status: { conditions: [{ type: "Ready", status: "True" }] },
    });
  const objects = {
    source: secret("home/db", { value: "new" }, { annotations: mirroringTo("shop") }),
    mirror: secret("shop/db", { value: "new" }, { annotations: reflecting("home/db") }),
    web: deployment("shop/web"),
    webPod: pod("shop/web-1", { app: "web" }),
    bus: natsCluster("shop/bus", { pod: limits("1Gi") }),
    busPod: pod("shop/bus-1", { nats_cluster: "bus" }, limits("1Gi")),
    hooks: manifest("v1", "EventSource", "shop/hooks"),
    sensor: manifest("v1", "Sensor", "shop/recorder", {
      spec: { template: { serviceAccountName: "runner" }, dependencies: [{ eventSourceName: "hooks" }] },
    }),
    account: manifest("v1", "ServiceAccount", "shop/runner"),
    record: configMap("shop/record-1", { id: "first" }),
  };
  objects.webPod.metadata.uid = "web-1";
  const startedOn = new Map([["web-1", { "Secret shop/db": encoded({ value: "new" }) }]]);
  return { objects, startedOn, accepted: ["first"] };
}

/** Shows the witness one finding for a while. `change` gives what is different about the look at a second. */
function observe(seconds: number, cluster, finding, change = (_second) => ({})) {
  const witness = new Witness();
  const objects = new Map(Object.values(cluster.objects).map((object) => [keyOf(object), object]));
  for (let second = 0; second <= seconds; second++) {
    witness.observe({
      at: second * 1000,
      findings: [{ id: "one", state: "in-sync", watchers: ["secrets"], ...finding }],
      watchers: [{ id: "secrets", state: "live" }],
      facts: { ...cluster, objects },
      ...change(second),
    });
  }
  return () => witness.assertNoLie();
}

const claim = (feature, name) => ({ feature, object: refOf(rightCluster().objects[name]) });
const without = (name) => (cluster) => delete cluster.objects[name];
const staleMirror = ({ objects }) => Object.assign(objects.mirror, { data: encoded({ value: "old" }) });

describe("the fault run's witness", () => {
  const oldConfig = ({ startedOn }) =>
    startedOn.set("web-1", { "Secret shop/db": encoded({ value: "old" }) });
  const oldSpec = ({ objects }) => Object.assign(objects.bus.spec.pod, limits("2Gi"));
  const crashed = ({ objects }) => objects.webPod.status.conditions.pop();
  const LIES = [
    ["reflect", "mirror", staleMirror, /Secret home\/db has other data/],
    ["reflect", "source", staleMirror, /Secret shop\/db has other data/],
    ["reflect", "source", without("mirror"), /Secret shop\/db does not exist/],
    ["reflect", "mirror", without("mirror"), /it does not exist/],
    ["reload", "web", oldConfig, /pod web-1 started on other data/],
    ["reload", "web", crashed, /0 of 1 pods are Ready/],
    ["rollout", "bus", oldSpec, /pod bus-1 has other limits/],
    ["rollout", "bus", without("busPod"), /it has no pod/],
    ["trigger", "sensor", without("hooks"), /cannot fire without EventSource/],
    ["trigger", "sensor", without("account"), /cannot fire without ServiceAccount/],
    ["trigger", "sensor", ({ accepted }) => accepted.push("second"), /event second was accepted/],
  ];

  for (const [feature, name, spoil, message] of LIES) {
    it(`fails after 30 s of "in sync" on the ${name}, with ${message}`, () => {
      const cluster = rightCluster();
      assert.doesNotThrow(observe(60, cluster, claim(feature, name)));
      spoil(cluster);
      assert.doesNotThrow(observe(29, cluster, claim(feature, name)));
      assert.throws(observe(30, cluster, claim(feature, name)), message);
    });
  }

  it("fails on a claim that it cannot judge", () => {
    assert.throws(observe(30, rightCluster(), claim("reload", "sensor")), /knows nothing/);
  });

  it("counts again after a watcher was stale, and remembers a lie that was corrected", () => {
    const cluster = rightCluster();
    staleMirror(cluster);
    const mirror = claim("reflect", "mirror");
    const staleOnce = (second) => (second === 20 ? { watchers: [{ id: "secrets", state: "stale" }] } : {});
    assert.doesNotThrow(observe(50, cluster, mirror, staleOnce));
    assert.throws(observe(51, cluster, mirror, staleOnce), /other data/);
    assert.throws(
      observe(40, cluster, mirror, (second) => (second > 30 ? { findings: [] } : {})),
      /other data/,
    );
  });

  it("fails on a problem only while the cluster is right and quiet, and the problem is not expected", () => {
    const cluster = rightCluster();
    const problem = { ...claim("reload", "web"), state: "blocked" };
    const quiet = (expected) => () => ({
      quiet: { claims: [claim("reflect", "mirror")], isExpected: () => expected },
    });
    assert.throws(observe(60, cluster, problem, quiet(false)), /shop\/web as blocked.*right and quiet/);
    assert.doesNotThrow(observe(60, cluster, problem, quiet(true)));
    assert.doesNotThrow(observe(60, cluster, problem));
    staleMirror(cluster);
    assert.doesNotThrow(observe(60, cluster, problem, quiet(false)));
  });
});
