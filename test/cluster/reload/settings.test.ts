import assert from "node:assert/strict";
import { createServer } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { configMap, deployment, eventually, LOOPBACK, listen, manifest, secret, useLab } from "../../lab";
import { AUTO, RELOAD_ONLY, reloadsOf, sceneIn, stampsOf } from "./scene";

describe("reload: flags and settings", () => {
  const lab = useLab();

  async function start(flags, env = {}, namespaceMetadata?) {
    const agent = await lab.startAgent({ flags: [...RELOAD_ONLY, ...flags], env });
    return { agent, scene: await sceneIn(lab, agent, namespaceMetadata) };
  }

  /** Keeps the bodies that are posted to it. It answers with the first of `failures`, if any is left. It is also a proxy, to itself alone. */
  async function sink(...failures) {
    const [bodies, tunnels] = [[], []];
    const server = createServer(async (request, reply) => {
      bodies.push(await text(request));
      reply.writeHead(failures[0] ?? 200).end();
    });
    const port = await listen(server);
    server.on("connect", (request, socket) => {
      tunnels.push(request.url);
      const upstream = connect(port, LOOPBACK, () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
      socket
        .on("error", () => {})
        .pipe(upstream.on("error", () => {}))
        .pipe(socket);
    });
    lab.defer(() => server.close().closeAllConnections());
    return { url: `http://${LOOPBACK}:${port}`, bodies, tunnels, failures };
  }

  it("writes the annotations stamp, acts on creation and deletion, and alerts through a proxy", async () => {
    const { url, bodies, tunnels } = await sink();
    const env = {
      ALERT_ON_RELOAD: "true",
      ALERT_WEBHOOK_URL: url,
      ALERT_WEBHOOK_PROXY: url,
      ALERT_SINK: " Teams",
    };
    const { agent, scene } = await start(
      ["--reload-strategy=annotations", "--reload-on-create=true", "--reload-on-delete"],
      env,
    );
    const config = configMap(`${scene.ns}/app-config`);
    const workload = await lab.kube.apply(
      deployment(`${scene.ns}/web`, { annotations: AUTO, mounts: [config] }),
    );
    await agent.finding(workload, { reason: "SourceMissing" });
    const assertStamp = (live, hash) =>
      assert.equal(
        live.spec.template.metadata.annotations["reloader.stakater.com/last-reloaded-from"].replace(
          /:\d{10}\}$/,
          ":0}",
        ),
        `{"type":"CONFIGMAP","name":"app-config","namespace":"${scene.ns}","hash":"${hash}","containerRefs":["app"],"observedAt":0}`,
      );

    await lab.kube.apply(config);
    assertStamp(await scene.restarted(workload), "da39a3ee5e6b4b0d3255bfef95601890afd80709");
    await lab.kube.delete(config);
    await eventually(async () =>
      assertStamp(await lab.kube.get(workload), "aae45badef99284e4dae01d6046154ea9d99532f"),
    );
    await lab.audit.quiet(agent, { during: 1000 });
    assert.equal(reloadsOf(await lab.kube.get(workload)), 2);

    const where = `in namespace *${scene.ns}*`;
    const alert = `Reloader detected changes in *app-config* of type *CONFIGMAP* ${where}. Hence reloaded *web* of type *Deployment* ${where}`;
    await eventually(() =>
      assert.deepEqual(
        bodies.map((body) => JSON.parse(body).text),
        [alert, alert],
      ),
    );
    assert.equal(tunnels.length, 2);
  });

  it("honours renamed keys and the filters, says what each leaves out, and removes a deleted source's variable", async () => {
    const flags = [
      "--auto-annotation=example.com/auto",
      '--namespace-selector="reload:on,team:*"',
      "--resource-label-selector=watched",
      "--resources-to-ignore=Secrets",
      "--ignored-workload-types=jobs",
      "--reload-on-delete=true",
    ];
    const { agent, scene } = await start(flags, {}, { labels: { team: "shop" } });
    const annotations = { "example.com/auto": "true" };
    const [labelled, unlabelled, hidden] = await lab.kube.apply([
      configMap(`${scene.ns}/labelled`, { k: "1" }, { labels: { watched: "yes" } }),
      configMap(`${scene.ns}/unlabelled`, { k: "1" }),
      secret(`${scene.ns}/hidden`, { k: "1" }),
    ]);
    const workload = await lab.kube.apply(
      deployment(`${scene.ns}/web`, { annotations, mounts: [labelled, unlabelled, hidden] }),
    );
    await agent.finding(workload, { reason: "NamespaceExcluded", message: /--namespace-selector/ });
    await lab.kube.patch(`Namespace ${scene.ns}`, { metadata: { labels: { reload: "on" } } });
    const { details } = await scene.watching(workload);
    assert.match(
      details.join("\n"),
      /unlabelled: .*--resource-label-selector\nSecret hidden: .*--resources-to-ignore/,
    );

    const { template } = deployment("any/job", { mounts: [labelled], pod: { restartPolicy: "Never" } }).spec;
    const job = await lab.kube.apply(
      manifest("batch/v1", "Job", `${scene.ns}/job`, { annotations, spec: { template } }),
    );
    await agent.finding(job, { reason: "WorkloadKindOff" });
    for (const source of [hidden, unlabelled, labelled]) await scene.edit(source);
    assert.deepEqual(Object.keys(stampsOf(await scene.restarted(workload))), ["STAKATER_LABELLED_CONFIGMAP"]);
    await lab.kube.delete(labelled);
    await eventually(async () => assert.deepEqual(stampsOf(await lab.kube.get(workload)), {}));
  });

  it("with --webhook-url posts for each changed source and restarts nothing", async () => {
    const { url, bodies } = await sink();
    const { agent, scene } = await start([`--webhook-url=${url}/hook`, "--resource-label-selector=hooked"]);
    const config = await lab.kube.apply(
      configMap(`${scene.ns}/web`, { k: "1" }, { labels: { hooked: "yes" } }),
    );
    const workload = await lab.kube.apply(
      deployment(`${scene.ns}/web`, { annotations: AUTO, mounts: [config] }),
    );
    await agent.finding(workload, { reason: "WebhookOnly" });
    await lab.kube.annotate(config, { note: "only metadata" });
    await scene.edit(config);
    await eventually(() => bodies.length > 0);
    await lab.audit.quiet(agent, { during: 1000 });
    assert.deepEqual(bodies, ['{"webhook":"update successful"}']);
    assert.equal(reloadsOf(await lab.kube.get(workload)), 0);
  });

  it("with --webhook-url tries again until the answer is a success", async () => {
    const { url, bodies, failures } = await sink(503);
    const { agent, scene } = await start([`--webhook-url=${url}/hook`, "--resource-label-selector=hooked"]);
    const config = await lab.kube.apply(
      configMap(`${scene.ns}/web`, { k: "1" }, { labels: { hooked: "yes" } }),
    );
    await scene.edit(config);
    await agent.finding(config, { state: "error", reason: "WebhookFailed", message: /503/ });
    await eventually(() => bodies.length > 1);
    failures.pop();
    await agent.noFinding(config, { reason: "WebhookFailed" });
  });

  it("reports what is due in a dry run, and with the opaque strategy puts no hash on the workload", async () => {
    const { agent, scene } = await start(["--reload-strategy=opaque"]);
    const { config, workload } = await scene.app();
    await agent.restart([...RELOAD_ONLY, "--dry-run"]);
    const mark = await lab.audit.mark();
    await scene.edit(config);
    await agent.finding(workload, { state: "drifted", reason: "DryRun" });
    assert.deepEqual(await mark.writes(agent), []);

    await agent.restart([...RELOAD_ONLY, "--reload-strategy=opaque"]);
    const live = await scene.restarted(workload);
    assert.deepEqual(stampsOf(live), {});
    assert.deepEqual(live.spec.template.metadata.annotations, {
      "undrift.dev/reloaded": live.metadata.annotations["undrift.dev/reloaded"],
    });
  });

  it("reports a restart that is refused once, restarts the others, and tries again", async () => {
    const agent = await lab.startAgent({ flags: RELOAD_ONLY, proxy: true });
    const scene = await sceneIn(lab, agent);
    const { config, workload } = await scene.app("refused");
    const other = deployment(`${scene.ns}/other`, { annotations: AUTO, mounts: [config] });
    await scene.watched(other);
    const refusal = agent.proxy.answer({ verb: "patch", name: "refused" }, 500, {
      times: Number.POSITIVE_INFINITY,
    });
    await scene.edit(config);
    await agent.finding(workload, { state: "error", reason: "RequestFailed" });
    await scene.restarted(other);
    await eventually(() => refusal.hits > 1);
    refusal.remove();
    await scene.restarted(workload);
    assert.equal(await agent.metric("reloader_reload_executed_total", { success: false }), 1);
    assert.equal(
      (await lab.kube.list("Event", { namespace: scene.ns, fields: "reason=ReloadFail" })).length,
      1,
    );
  });
});
