import assert from "node:assert/strict";
import { run, useEditor } from "./editor";
import { configMap, deployment, eventually, isRolledOut, lab, until } from "./lab";

describe("Accept Pods", function () {
  this.timeout(120_000);
  const user = useEditor();

  it("offers only pods that predate their config, asks, and reports that the agent accepted them", async () => {
    const namespace = await lab.namespace("older");
    const settings = await lab.kube.apply(configMap(`${namespace}/settings`, { level: "1" }));
    const web = await lab.kube.apply(deployment(`${namespace}/web`, { mounts: [settings] }));
    await until(async () => isRolledOut(await lab.kube.get(web)));
    // The API server records times in whole seconds.
    const second = Math.floor(Date.now() / 1000);
    await until(() => Date.now() >= (second + 1) * 1000);
    await lab.kube.patch(settings, { data: { level: "2" } });
    await lab.kube.annotate(web, { "reloader.stakater.com/auto": "true" });

    const label = `Deployment ${namespace}/web`;
    await eventually(async () => {
      await run("undrift.acceptPods");
      assert.ok(user.offered.includes(label));
    });
    assert.ok(!user.offered.includes("Secret platform/database"));
    user.picks = label;
    await run("undrift.acceptPods");
    await user.saw(/Accept the pods of Deployment \S+ in undrift-lab\?.*Accepted the pods of/s);
    assert.ok((await lab.kube.get(web)).metadata.annotations["undrift.dev/pods-accepted-at"]);
    await lab.kube.delete(`Namespace ${namespace}`);
  });
});
