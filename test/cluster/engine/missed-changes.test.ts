import assert from "node:assert/strict";
import { configMap, deployment, refOf, until, useLab } from "../../lab";

describe("a dry run with no ledger", () => {
  const lab = useLab();

  it("names every source that was written after a pod started, and no other", async () => {
    const shop = await lab.namespace("shop");
    const [unchanged, ...changed] = await lab.kube.apply(
      ["same", "a", "b", "c", "d"].map((name) => configMap(`${shop}/${name}`, { key: "old" })),
    );
    const annotations = { "reloader.stakater.com/auto": "true" };
    const web = await lab.kube.apply(
      deployment(`${shop}/web`, { annotations, mounts: [unchanged, ...changed] }),
    );
    const startedAt = await until(async () => {
      const [pod] = await lab.kube.list("Pod", { namespace: shop });
      return pod?.status.containerStatuses?.[0].state.running?.startedAt;
    });
    // The API server records times in whole seconds.
    await until(() => Date.now() >= Date.parse(startedAt) + 1000);
    for (const source of changed) await lab.kube.patch(source, { data: { key: "new" } });

    const agent = await lab.startAgent({ flags: ["--dry-run", "--features=reload"] });
    const finding = await agent.finding(web, { reason: "PodsPredateConfig" });
    assert.match(finding.summary, /and 1 more$/);
    assert.deepEqual(finding.changedSources, changed.map(refOf));
  });
});
