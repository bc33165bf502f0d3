import assert from "node:assert/strict";
import { useLab } from "../../lab";
import { memory, OPT_IN, QUICK, rolled, startNats } from "./helpers";

describe("rollout: the fields of a finding", () => {
  const lab = useLab();

  it("name each difference with its pods, and then the last eviction, also after a crash", async () => {
    const [agent, namespace] = await Promise.all([lab.startAgent({ flags: QUICK }), lab.namespace()]);
    const pod = (limit, value) => ({ ...memory(limit).pod, natsEnv: [{ name: "TOKEN", value }] });
    const nats = await startNats(lab, agent, namespace, {
      annotations: {},
      spec: { size: 2, pod: pod("512Mi", "one") },
    });
    const pods = nats.pods.map(({ metadata }) => metadata.name).sort();

    // The third pod is made from the new spec, and so has no difference.
    await nats.edit({ size: 3, pod: pod("700Mi", "two") });
    const outdated = await nats.reaches({ reason: "PodsOutdated", summary: /^2 of 3 pods/ });
    assert.deepEqual(outdated.podDifferences, [
      {
        field: "limits.memory",
        description: "pod 512Mi, spec 700Mi",
        values: { pod: "512Mi", spec: "700Mi" },
        pods,
      },
      { field: "pod.natsEnv[TOKEN].value", description: "the values differ", pods },
    ]);
    assert.equal(outdated.lastAction, undefined);

    const optedInAt = Date.now();
    await nats.annotate(OPT_IN);
    const { podDifferences, lastAction } = await rolled(nats, 2);
    assert.deepEqual(
      [podDifferences, lastAction.action, lastAction.sources],
      [undefined, "evicted", [outdated.object]],
    );
    assert.ok(optedInAt <= Date.parse(lastAction.at) && Date.parse(lastAction.at) <= Date.now());

    await lab.audit.quiet(agent);
    await agent.kill();
    await agent.start();
    assert.deepEqual((await nats.reaches({ reason: "PodsCurrent" })).lastAction, lastAction);
  });
});
