import assert from "node:assert/strict";
import { allow, configMap, deployment, isRolledOut, manifest, until, useLab } from "../../lab";
import { undrift } from "../ship/fixtures";
import { k8s, startTriggerAgent, tenantOf } from "../trigger/helpers";

describe("the CLI, on work that waits for a person", function () {
  this.timeout(120_000);
  const lab = useLab();
  const cli = ({ namespace }, ...args) => undrift(lab.kubeconfig, ...args, `--agent-namespace=${namespace}`);

  it("accepts pods that predate their config, and says when there are none", async () => {
    const shop = await lab.namespace("shop");
    const settings = await lab.kube.apply(configMap(`${shop}/settings`, { level: "1" }));
    const web = await lab.kube.apply(deployment(`${shop}/web`, { mounts: [settings] }));
    await until(async () => isRolledOut(await lab.kube.get(web)));
    // The API server records times in whole seconds.
    const second = Math.floor(Date.now() / 1000);
    await until(() => Date.now() >= (second + 1) * 1000);
    await lab.kube.patch(settings, { data: { level: "2" } });
    await lab.kube.annotate(web, { "reloader.stakater.com/auto": "true" });
    const agent = await lab.startAgent({ flags: [`--namespaces=${shop}`] });
    await agent.finding(web, { reason: "PodsPredateConfig" });

    const accept = () => cli(agent, "accept", "deployment/web", "-n", shop);
    assert.deepEqual(await accept(), {
      code: 0,
      stdout: `Accepted the pods of Deployment ${shop}/web in undrift-lab as they are.\n`,
      stderr: "",
    });
    await agent.finding(web, { state: "in-sync" });
    assert.deepEqual((await lab.kube.get(web)).spec.template, web.spec.template);
    assert.match((await accept()).stderr, /reported no pods there that could be accepted/);
  });

  it("names the deletion that a paused Sensor holds back, before it resumes", async () => {
    const agent = await startTriggerAgent(lab);
    const tenant = await tenantOf(lab, agent, allow("delete", "persistentvolumes"), { everywhere: true });
    const spec = {
      capacity: { storage: "1Gi" },
      accessModes: ["ReadWriteOnce"],
      hostPath: { path: "/data" },
    };
    const volume = await lab.kube.apply(manifest("v1", "PersistentVolume", tenant.namespace, { spec }));
    await tenant.hooks("push");
    const resource = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: tenant.namespace } };
    const sensor = await tenant.sensor("s", { triggers: [k8s("drop", "delete", resource)] });
    const target = ["sensor/s", "-n", tenant.namespace];
    assert.match((await cli(agent, "pause", ...target)).stdout, /^Paused Sensor/);
    await agent.finding(sensor, { reason: "Paused", dueWrites: (writes) => writes?.length === 0 });
    await tenant.post({});
    await agent.finding(sensor, { summary: /1 firing waiting/ });

    const source = ["eventsource/hooks", "-n", tenant.namespace];
    await cli(agent, "pause", ...source);
    assert.match(
      (await cli(agent, "resume", ...target)).stderr,
      /will delete PersistentVolume \S+, unless another pause/,
    );
    await cli(agent, "pause", ...target);
    await cli(agent, "resume", ...source);

    const { stderr } = await cli(agent, "resume", ...target);
    const { namespace } = tenant;
    assert.equal(stderr, `Sensor ${namespace}/s: Undrift will delete PersistentVolume ${namespace}.\n`);
    await until(
      async () =>
        (await lab.kube.find(volume))?.metadata.deletionTimestamp !== undefined ||
        !(await lab.kube.find(volume)),
    );
  });
});
