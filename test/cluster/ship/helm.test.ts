import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkReleaseSizes, releaseBytes } from "../../../scripts/package-chart";
import AGENT_FILES from "../../../shared/install/chart/agent-files.json";
import { Child, configMap, PROJECT_ROOT, until, useLab } from "../../lab";
import { preparePod, runningPod, startInstalledAgent } from "../../lab/local-pod";
import { fileOf, runTool } from "../../lab/tools";
import { bundledChart, PAUSED_AT, RESTRICTED, reloading } from "./fixtures";

describe("helm", function () {
  this.timeout(15 * 60_000);
  const lab = useLab();

  it("installs under the restricted level, upgrades, and ends pause periods when it uninstalls", async () => {
    const { chart, assets } = await bundledChart({ asShipped: true });
    const [namespace, shop] = [await lab.namespace("undrift", RESTRICTED), await lab.namespace("shop")];
    const helm = (...args) => runTool("helm", [...args, "-n", namespace], lab.kubeconfig);
    const settings = await lab.kube.apply(configMap(`${shop}/settings`, { level: "1" }));
    const web = await lab.kube.apply(
      reloading(`${shop}/web`, { "deployment.reloader.stakater.com/pause-period": "1h" }),
    );
    lab.defer(() => lab.kube.delete(`Namespace ${namespace}-triggers`));

    await helm("install", "undrift", chart);
    await runningPod(lab, namespace, "app.kubernetes.io/component=agent");
    const values = {
      namespaces: [shop],
      args: ["--reload-debounce=0s"],
      triggers: { enabled: true, scripts: "separate", createNamespace: false },
      networkPolicy: { enabled: true },
    };
    const scripts = ["install", "scripts", chart, "-n", `${namespace}-triggers`, "--set=scriptsOnly=true"];
    await runTool("helm", [...scripts, "--create-namespace", "--wait"], lab.kubeconfig);
    await helm("upgrade", "undrift", chart, "-f", fileOf(values), "--wait");
    checkReleaseSizes(assets);
    const { data } = await lab.kube.get(`Secret ${namespace}/sh.helm.release.v1.undrift.v2`);
    const [stored, estimated] = [atob(data.release).length, releaseBytes(assets, values)];
    assert.ok(Math.abs(stored / estimated - 1) < 0.03, `Helm stored ${stored} bytes, not ${estimated}`);
    const triggers = await runningPod(lab, `${namespace}-triggers`, "app.kubernetes.io/component=triggers");
    const prepared = await preparePod(lab, triggers);
    const [program] = prepared.args;
    assert.equal(prepared.env.NODE_OPTIONS, "--max-old-space-size=512");
    assert.deepEqual(readdirSync(dirname(program)).sort(), AGENT_FILES.map(({ name }) => name).sort());
    await until(async () => {
      const pod = await runningPod(lab, namespace, "app.kubernetes.io/component=agent");
      return pod.spec.containers[0].args.includes(`--namespaces=${shop}`);
    });

    const agent = await startInstalledAgent(lab, namespace);
    await agent.finding(web, { state: "in-sync" });
    await lab.kube.patch(settings, { data: { level: "2" } });
    const paused = await until(async () => {
      const live = await lab.kube.get(web);
      return live.spec.paused && live;
    });

    const metrics = await agent.metrics();
    const used = ["alerts.yaml", "dashboard.json"].flatMap((file) =>
      readFileSync(join(PROJECT_ROOT, "agent/deploy/files", file), "utf8").match(
        /\b(undrift|process)_[a-z_]+/g,
      ),
    );
    assert.deepEqual(
      used.filter((name) => !metrics.includes(`# TYPE ${name} `)),
      [],
    );

    const uninstalled = helm("uninstall", "undrift");
    const hook = await runningPod(lab, namespace, "app.kubernetes.io/name=undrift-uninstall");
    const { args, env } = await preparePod(lab, hook);
    await new Child(process.execPath, args, { env }).succeeded();
    await until(() => agent.status.agent.paused);
    lab.node.finish(hook);
    await uninstalled;

    const after = await lab.kube.get(web);
    assert.equal(after.spec.paused, undefined);
    assert.equal(after.metadata.annotations[PAUSED_AT], undefined);
    assert.deepEqual(after.spec.template, paused.spec.template);
    for (const gone of [
      `Deployment ${namespace}/undrift`,
      `ConfigMap ${namespace}/undrift-control`,
      `ClusterRole undrift:${namespace}`,
    ])
      await lab.kube.gone(gone);
    assert.ok(await lab.kube.find(`Secret ${namespace}/undrift-ledger`));
  });
});
