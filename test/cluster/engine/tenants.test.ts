import assert from "node:assert/strict";
import { createServer } from "node:https";
import { configMap, deployment, LOOPBACK, listen, manifest, uniqueName, until, useLab } from "../../lab";
import { holds, mirroringTo } from "../reflect/objects";
import { AUTO, reloadsOf, sceneIn } from "../reload/scene";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe("the engine beside a namespace in trouble", () => {
  const lab = useLab();

  async function createAll(objects) {
    for (let start = 0; start < objects.length; start += 10)
      await Promise.all(objects.slice(start, start + 10).map((object) => lab.kube.create(object)));
  }

  /** Mirrors a new ConfigMap, changes it, and waits for the restart of a workload that mounts the mirror. */
  async function servesAnother(agent) {
    const [home, scene] = [await lab.namespace("home"), await sceneIn(lab, agent)];
    const source = configMap(`${home}/app`, { level: "info" }, { annotations: mirroringTo(scene.ns) });
    await lab.kube.create(source);
    await holds(lab, `ConfigMap ${scene.ns}/app`, { level: "info" });
    const workload = deployment(`${scene.ns}/web`, { annotations: AUTO, mounts: [source] });
    await scene.watched(workload);
    await scene.edit(source);
    await scene.restarted(workload);
  }

  it("serves another while an admission webhook hangs in three", async () => {
    const agent = await lab.startAgent({ flags: ["--reload-debounce=0s"] });
    const hung = await Promise.all(times(3, () => lab.namespace("hung")));
    const calls = { begun: 0, ended: 0 };
    const server = createServer(lab.controlPlane.tls, (_request, reply) => {
      calls.begun++;
      reply.on("close", () => calls.ended++);
    });
    lab.defer(() => server.close().closeAllConnections());
    const webhook = {
      name: "hang.lab.undrift.dev",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      timeoutSeconds: 30,
      clientConfig: {
        url: `https://${LOOPBACK}:${await listen(server)}`,
        caBundle: btoa(lab.controlPlane.tls.cert),
      },
      namespaceSelector: {
        matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: hung }],
      },
      matchConditions: [{ name: "mirrors", expression: 'object.metadata.name.startsWith("hung-")' }],
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
    };
    const type = ["admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"];
    await lab.kube.create(manifest(...type, hung[0], { webhooks: [webhook] }));
    const home = await lab.namespace("lender");
    const annotations = mirroringTo(hung.join());
    await createAll(times(40, (n) => configMap(`${home}/hung-${n}`, { a: "b" }, { annotations })));
    await until(() => calls.begun >= 16);

    await servesAnother(agent);
    assert.equal(calls.ended, 0, "the other waited until a write had timed out");
  });

  it("serves another while 100 restarts wait for their turns, and after they were given up", async () => {
    const agent = await lab.startAgent({ flags: ["--reload-debounce=0s", "--reload-rate=1"] });
    const busy = await sceneIn(lab, agent);
    const config = await lab.kube.create(configMap(`${busy.ns}/popular`, { level: "info" }));
    const options = { annotations: AUTO, mounts: [config], replicas: 0 };
    const workloads = times(100, (n) => deployment(`${busy.ns}/web-${n}`, options));
    await createAll(workloads);
    for (const workload of workloads) await busy.watching(workload);
    const restarted = async () =>
      (await lab.kube.list("Deployment", { namespace: busy.ns })).filter(reloadsOf).length;
    await busy.edit(config);
    await until(restarted);
    await busy.edit(config);

    await servesAnother(agent);
    const soFar = await restarted();
    assert.ok(soFar < 100, "the other waited for all of them");
    await until(async () => (await restarted()) > soFar + 1);
  });

  it("repeats nothing for one namespace when another pauses and resumes an object", async () => {
    const agent = await lab.startAgent({ proxy: true });
    const [home, away, restless] = await Promise.all(times(3, () => lab.namespace("pause")));
    // The agent sends an invalid write again only when it reconciles the object for another reason.
    agent.proxy.answer({ verb: "create", resource: "configmaps" }, 413);
    await lab.kube.create(configMap(`${home}/app`, { a: "b" }, { annotations: mirroringTo(away) }));
    await agent.finding(`ConfigMap ${away}/app`, { reason: "Rejected" });
    const toggled = await lab.kube.create(configMap(`${restless}/toggled`));
    const mark = await lab.audit.quiet(agent);

    await lab.kube.annotate(toggled, { "undrift.dev/paused": "true" });
    await agent.finding(toggled, { reason: "PauseSet" });
    await lab.kube.annotate(toggled, { "undrift.dev/paused": null });
    await agent.noFinding(toggled);
    await lab.audit.quiet(agent);
    assert.deepEqual(await mark.writes(agent), []);
  });

  it("lists in smaller pages after a page has timed out", async () => {
    const namespace = await lab.namespace("large");
    await createAll(times(30, (n) => configMap(`${namespace}/c-${n}`, { a: "b" })));
    const agent = await lab.installAgent({ proxy: true, flags: ["--reload-debounce=0s"] });
    const lists = { verb: "list", resource: "configmaps" };
    agent.proxy.answer({ ...lists, uri: /limit=(500|100)\b/ }, 504, { times: Number.POSITIVE_INFINITY });
    const mark = await lab.audit.mark();
    await agent.start();

    await servesAnother(agent);
    assert.ok((await mark.requests(agent, { ...lists, uri: /limit=20\b/ })).length > 1);
  });

  it("is ready although an aggregated API is unavailable", async () => {
    const group = `${uniqueName("down")}.lab.undrift.dev`;
    const service = { namespace: await lab.namespace("api"), name: "missing" };
    const spec = { group, version: "v1", groupPriorityMinimum: 1, versionPriority: 1, service };
    const api = await lab.kube.create(
      manifest("apiregistration.k8s.io/v1", "APIService", `v1.${group}`, { spec }),
    );
    try {
      await until(() =>
        lab.kube.request("GET", `/apis/${group}/v1`).then(
          () => false,
          ({ code }) => code === 503,
        ),
      );
      const agent = await lab.startAgent({ flags: [`--observe-kinds=${group}/v1/Widget`] });
      await agent.finding(`Pod ${agent.namespace}/${agent.setup.podName}`, { reason: "WatchFailing" });
      assert.equal((await agent.probe("/readyz")).status, 200);
    } finally {
      // No namespace can be deleted while it is there.
      await lab.kube.delete(api);
    }
  });
});
