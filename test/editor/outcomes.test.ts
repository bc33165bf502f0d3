import assert from "node:assert/strict";
import * as vscode from "vscode";
import { isLive, open, run, setting, treeMessage, useEditor } from "./editor";
import { configMap, deployment, eventually, lab, manifest } from "./lab";

const PAUSED = "undrift.dev/paused";
const annotationsOf = async (target) => (await lab.kube.get(target)).metadata.annotations ?? {};
const subject = ({ apiVersion, kind, metadata: { namespace, name } }) => ({
  object: { apiVersion, kind, namespace, name },
});

describe("what a command reports", function () {
  this.timeout(180_000);
  const user = useEditor();

  it("is that there is no agent, when the setting names the wrong namespace", async () => {
    const namespace = await lab.namespace("empty");
    await setting("agentNamespace", namespace);
    try {
      await run("undrift.reconnect");
      await run("undrift.pauseAgent");
      await user.saw(new RegExp(`not confirmed\\. There is no Undrift agent .* no pod in ${namespace}`));
      assert.doesNotMatch(user.seen.join("\n"), /Paused the whole agent/);
    } finally {
      await setting("agentNamespace", "undrift-system");
      await isLive();
    }
  });

  it("is that the installation's other agent cannot be heard, although no setting names it", async () => {
    const [pod] = await lab.kube.list("Pod", { namespace: "undrift-system" });
    const name = (others) =>
      lab.kube.annotate(pod, { "undrift.dev/other-agents": others }).then(() => run("undrift.reconnect"));
    await name('["undrift-triggers"]');
    try {
      await eventually(() => assert.match(treeMessage(), /The agent in undrift-triggers is out of reach/));
      await run("undrift.resyncAll");
      await user.saw(/Relisted \d+ watchers.*Not every agent was asked\. The agent in undrift-triggers/);
    } finally {
      await name(null);
      await isLive();
    }
  });

  it("is the pause that still holds an object, with a button that ends it", async () => {
    const namespace = await lab.namespace("held");
    const settings = await lab.kube.apply(configMap(`${namespace}/settings`));
    await run("undrift.pauseNamespace", namespace);
    await run("undrift.pause", subject(settings));
    await user.saw(/Paused namespace held.*Paused ConfigMap held/s);

    await run("undrift.resumeNamespace");
    assert.equal(user.offered[0], namespace);

    const show = vscode.window.showWarningMessage;
    vscode.window.showWarningMessage = async (message, first, ...rest) =>
      (await show(message, first, ...rest)) ??
      (first === `Resume namespace ${namespace}` ? first : undefined);
    user.picks = `ConfigMap ${namespace}/settings`;
    await run("undrift.resume");
    assert.ok(user.offered.includes(`Namespace ${namespace}`));
    await user.saw(
      /releases no write.*Removed the pause from ConfigMap .* stays paused .*Resumed namespace held/s,
    );
    assert.equal((await annotationsOf(`Namespace ${namespace}`))[PAUSED], undefined);
  });

  it("is that a namespace does not exist", async () => {
    assert.equal(await run("undrift.resyncNamespace", "nowhere"), undefined);
    await user.saw(/There is no namespace nowhere in undrift-lab/);
  });

  it("is why an object cannot be restarted, before any question", async () => {
    await open("1-stale-mirror.yaml");
    await run("undrift.restart");
    assert.ok(user.offered.includes("Deployment shop/web"));
    assert.deepEqual(
      user.offered.filter((label) => /^(Secret|ConfigMap|Sensor) /.test(label)),
      [],
    );

    const namespace = await lab.namespace("still");
    const paused = await lab.kube.apply(deployment(`${namespace}/paused`, { spec: { paused: true } }));
    await run("undrift.restart", subject(manifest("v1", "Secret", "platform/database")));
    await run("undrift.restart", subject(paused));
    await user.saw(/has no pod template.*rollout of Deployment \S+ is paused/s);
    assert.doesNotMatch(user.seen.join("\n"), /\?/);

    await run(
      "undrift.restart",
      subject(await lab.kube.apply(deployment(`${namespace}/none`, { replicas: 0 }))),
    );
    await user.saw(/Changed the pod template .* scaled to zero/);
    await run("undrift.restart", subject(await lab.kube.apply(deployment(`${namespace}/one`))));
    await user.saw(/Began to restart Deployment \S+one/);
    await run("undrift.retry", subject(paused));
    await eventually(() => assert.match(user.seen.at(-1), /nothing to retry/));
    await lab.kube.delete(`Namespace ${namespace}`);
  });
});
