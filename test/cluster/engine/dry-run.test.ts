import assert from "node:assert/strict";
import { dryRunAgent } from "../../../agent/dry-run";
import { Cluster } from "../../../shared/client/cluster/cluster";
import { configMap, deployment, useLab } from "../../lab";
import { mirroringTo } from "../reflect/objects";

describe("one dry run of the agent", () => {
  const lab = useLab();

  it("returns each write that is due as data, and sends none", async () => {
    const [home, shop] = [await lab.namespace("home"), await lab.namespace("shop")];
    const settings = await lab.kube.apply(configMap(`${home}/settings`, { level: "info" }));
    const annotations = { "reloader.stakater.com/auto": "true" };
    const web = await lab.kube.apply(deployment(`${home}/web`, { annotations, mounts: [settings] }));
    const agent = await lab.startAgent({ flags: ["--features=reload"] });
    await agent.finding(web, { state: "in-sync" });
    await agent.stop();
    await lab.kube.patch(settings, {
      metadata: { annotations: mirroringTo(shop) },
      data: { level: "debug" },
    });

    const { identity } = agent.setup;
    const cluster = new Cluster({ kubeconfig: identity.kubeconfig });
    lab.defer(() => cluster.close());
    const mark = await lab.audit.mark();
    const values = { features: { reflect: true, reload: true }, namespaces: [home, shop] };
    const findings = await dryRunAgent(cluster, agent.namespace, values);

    const due = Object.fromEntries(
      findings.flatMap(({ feature, dueWrite }) => (dueWrite ? [[feature, dueWrite]] : [])),
    );
    assert.deepEqual(due.reflect, { action: "create the mirror", drift: "mirror is missing" });
    assert.equal(due.reload.drift, "pods are outdated");
    assert.match(due.reload.action, /^restart .*ConfigMap settings/);
    assert.notDeepEqual(await mark.requests(identity, { verb: "list" }), []);
    assert.deepEqual(await mark.writes(identity), []);
  });
});
