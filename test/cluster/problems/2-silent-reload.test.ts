import assert from "node:assert/strict";
import { applySample, eventually, isRolledOut, useLab } from "../../lab";
import { reloadsOf, revisionOf, stampsOf } from "../reload/scene";

const WEB = "Deployment shop/web";
const INGRESS = "Deployment ingress/ingress-nginx";

describe("problem 2: a config change restarts nothing, and nothing says why", () => {
  const lab = useLab();

  it("restarts what mounts the ConfigMap, explains what does not, and offers a fix that works", async () => {
    const { kube } = lab;
    await applySample(kube, 2);
    const agent = await lab.startAgent();
    await agent.finding(WEB, { state: "in-sync", summary: "watching ConfigMap web-settings" });
    const { fix } = await agent.finding(INGRESS, {
      state: "blocked",
      reason: "NothingToWatch",
      summary: "won't restart: ConfigMap nginx is not mounted",
      message: /--configmap=\$\(POD_NAMESPACE\)\/nginx/,
    });
    assert.deepEqual(fix, { key: "configmap.reloader.stakater.com/reload", value: "nginx" });

    const restartedOnce = async (workload) => {
      await eventually(async () => {
        const live = await kube.get(workload);
        return reloadsOf(live) === 1 && isRolledOut(live);
      });
      await agent.finding(workload, { state: "in-sync" });
      assert.equal(revisionOf(await kube.get(workload)), 2);
    };
    // The API server records times in whole seconds.
    await eventually(async () => isRolledOut(await kube.get(INGRESS)));
    const second = Math.floor(Date.now() / 1000);
    await eventually(() => Date.now() >= (second + 1) * 1000);
    const mark = await lab.audit.mark();
    await kube.patch("ConfigMap ingress/nginx", { data: { "proxy-body-size": "2m" } });
    await kube.patch("ConfigMap shop/web-settings", { data: { theme: "summer" } });
    await restartedOnce(WEB);
    assert.equal(revisionOf(await kube.get(INGRESS)), 1);

    await kube.annotate(INGRESS, { [fix.key]: fix.value });
    await agent.finding(INGRESS, { state: "drifted", summary: "pods are older than ConfigMap nginx" });
    await kube.patch("ConfigMap ingress/nginx", { data: { "proxy-body-size": "3m" } });
    await restartedOnce(INGRESS);
    assert.deepEqual(Object.keys(stampsOf(await kube.get(INGRESS))), ["STAKATER_NGINX_CONFIGMAP"]);

    await lab.audit.quiet(agent);
    assert.deepEqual(
      (await mark.writes(agent, { resource: "deployments", code: 200 })).map(({ summary }) => summary),
      ["patch deployments shop/web", "patch deployments ingress/ingress-nginx"],
    );
  });
});
