import assert from "node:assert/strict";
import { shardName } from "../../../shared/ledger/format";
import { configMap, deployment, useLab } from "../../lab";
import { AUTO, RELOAD_ONLY, reloadsOf, sceneIn } from "./scene";

describe("reload: a namespace that has used up its share of the ledger", () => {
  const lab = useLab();

  /** Each source that a workload names takes about 275 bytes of its record. */
  function naming(name, sources, mounts = []) {
    const envFrom = Array.from({ length: sources }, (_, n) => ({
      configMapRef: { name: `c${n}`.padEnd(240, "x"), optional: true },
    }));
    return deployment(name, { annotations: AUTO, mounts, replicas: 0, container: { envFrom } });
  }

  function nameInShardOf(key, namespace) {
    for (let n = 0; ; n++) {
      if (shardName("reload", `Deployment/${namespace}/w${n}`) === shardName("reload", key)) return `w${n}`;
    }
  }

  it("holds up no other, and restarts for a change made meanwhile once there is room", async () => {
    const agent = await lab.startAgent({ flags: RELOAD_ONLY });
    const [full, other] = [await sceneIn(lab, agent), await sceneIn(lab, agent)];
    const largeKey = `Deployment/${full.ns}/large`;
    const large = await lab.kube.create(naming(`${full.ns}/large`, 1950));
    await agent.finding(large, { reason: "SourceMissing" });

    const config = await lab.kube.apply(configMap(`${full.ns}/app`, { level: "info" }));
    const refused = await lab.kube.create(
      naming(`${full.ns}/${nameInShardOf(largeKey, full.ns)}`, 1950, [config]),
    );
    await agent.finding(refused, { state: "blocked", reason: "LedgerFull" });
    await full.edit(config);
    await agent.finding(
      refused,
      ({ reason, changedSources }) => reason === "LedgerFull" && changedSources?.length === 1,
    );

    const neighbour = await other.app(nameInShardOf(largeKey, other.ns));
    await other.edit(neighbour.config);
    await other.restarted(neighbour.workload);
    assert.equal(reloadsOf(await lab.kube.get(refused)), 0);

    await lab.kube.delete(large);
    await full.restarted(refused);
  });
});
