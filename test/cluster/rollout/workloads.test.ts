import assert from "node:assert/strict";
import { daemonSet, deployment, eventually, statefulSet, useLab } from "../../lab";
import { OPT_IN, QUICK, rolled, startWorkload, together, writesAtRest } from "./helpers";

const onDelete = { spec: { updateStrategy: { type: "OnDelete" } } };

describe("rollout: OnDelete workloads", () => {
  const lab = useLab();
  let agent;
  let namespace;
  const start = (workload, pods) => startWorkload(lab, agent, workload, pods);
  // The agent also looks out for the pods of Reflector and Reloader, whatever rollout does.
  const podWatchers = () =>
    [...agent.status.watchers.values()].filter(
      ({ resource, selector = "" }) => resource === "pods" && !/reflector|stakater/.test(selector),
    );

  before(async () => {
    namespace = await lab.namespace();
    agent = await lab.startAgent({ flags: [...QUICK, `--namespaces=${namespace}`] });
    for (const name of ["rollout-a", "rollout-b"]) await lab.node.addNode(name, { rollout: "yes" });
  });

  it("watches pods only while there is an owner, and only by label", async () => {
    assert.deepEqual(podWatchers(), []);
    const set = await lab.kube.create(statefulSet(`${namespace}/brief`, { ...onDelete, replicas: 0 }));
    await agent.watcher({ resource: "pods", selector: "statefulset.kubernetes.io/pod-name" });
    await lab.kube.delete(set);
    await eventually(() => assert.deepEqual(podWatchers(), []));
  });

  describe("once they run", () => {
    useLab();
    together({
      async "rolls a StatefulSet from its highest ordinal, only after the opt-in"() {
        const set = await start(statefulSet(`${namespace}/db`, { ...onDelete, replicas: 3 }), 3);
        await set.setImage("example.invalid/app:2");
        const { details } = await set.reaches({ summary: "3 of 3 pods outdated: containers[app].image" });
        assert.deepEqual(details, [
          "containers[app].image: pod example.invalid/app:1, spec example.invalid/app:2",
        ]);
        await lab.kube.annotate(set.workload, OPT_IN);
        await rolled(set, 3);
        assert.deepEqual(set.seen, { leastReady: 2, down: ["db-2", "db-1", "db-0"] });
        assert.deepEqual(await set.evictions(), [201, 201, 201]);
      },

      async "replaces the pod that a revert leaves behind"() {
        const set = await start(
          statefulSet(`${namespace}/undo`, { ...onDelete, replicas: 2, annotations: OPT_IN }),
          2,
        );
        lab.node.keepUnready(({ spec }) => spec.containers[0].image.endsWith(":broken"));
        await set.setImage("example.invalid/app:broken");
        await set.reaches({ reason: "Verifying" });
        await set.setImage("example.invalid/app:1");
        await rolled(set, 2);
        assert.deepEqual(set.seen, { leastReady: 1, down: ["undo-1", "undo-1"] });
      },

      async "rolls a DaemonSet node by node"() {
        const pod = { nodeSelector: { rollout: "yes" } };
        const set = await start(
          daemonSet(`${namespace}/shipper`, { ...onDelete, pod, annotations: OPT_IN }),
          2,
        );
        await set.setImage("example.invalid/app:2");
        await rolled(set, 2);
        assert.deepEqual([set.seen.leastReady, await set.evictions()], [1, [201, 201]]);
        assert.ok(agent.logs.some((line) => /shipper.*containers\[app\]\.image/.test(line)));
      },

      async "leaves a StatefulSet to an operator that rolls it"() {
        const options = { ...onDelete, replicas: 2, annotations: OPT_IN, labels: { application: "spilo" } };
        const set = await start(statefulSet(`${namespace}/postgres`, options), 2);
        await set.setImage("example.invalid/app:2");
        await set.reaches({ state: "error", reason: "OperatorRolls", summary: /2 of 2 pods outdated/ });
        assert.deepEqual(await set.evictions(), []);
      },

      async "says that Kubernetes rolls a Deployment"() {
        const web = await lab.kube.create(deployment(`${namespace}/web`, { annotations: OPT_IN }));
        await agent.finding(web, { state: "inactive", reason: "Unsupported" });
      },
    });

    it("writes nothing afterwards", async () => assert.deepEqual(await writesAtRest(lab, agent), []));
  });
});
