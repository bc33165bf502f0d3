import assert from "node:assert/strict";
import { join } from "node:path";
import { Cluster } from "../../shared/client/cluster/cluster";
import { LiveObject } from "../../shared/client/cluster/live-object";
import { readChainEnds } from "../../shared/client/explain/chain-ends";
import { explanationLines } from "../../shared/client/explain/explain";
import {
  allow,
  configMap,
  deployment,
  manifest,
  Relay,
  refOf,
  secret,
  temporaryDirectory,
  until,
  useLab,
  writeKubeconfig,
} from "../lab";

describe("reading with the user's own credentials", () => {
  const lab = useLab();

  async function clusterOf(...rules) {
    const person = await lab.person({ rules });
    const cluster = new Cluster({ kubeconfig: person.kubeconfig });
    lab.defer(() => cluster.close());
    return { person, cluster };
  }

  function follow(cluster, object) {
    const live = new LiveObject(cluster, refOf(object), () => {});
    lab.defer(() => live.stop());
    return live;
  }

  it("follows an object with one list and one watch, reads it once with get alone, and says a refusal", async () => {
    const settings = configMap(`${await lab.namespace("shop")}/settings`, { level: "info" });
    const { person, cluster } = await clusterOf(allow("list watch", "configmaps"));
    const mark = await lab.audit.mark();
    const live = follow(cluster, settings);
    await until(() => live.state?.is === "absent");
    await lab.kube.apply(settings);
    await lab.kube.patch(settings, { data: { level: "debug" } });
    await until(() => live.state.object?.data.level === "debug");
    const sent = await mark.requests(person, { resource: "configmaps" });
    assert.deepEqual(
      sent.map(({ verb }) => verb),
      ["list", "watch"],
    );

    const once = follow((await clusterOf(allow("get", "configmaps"))).cluster, settings);
    assert.equal((await until(() => once.state)).object.data.level, "debug");
    assert.ok(once.state.readAt);
    const refused = follow((await clusterOf()).cluster, settings);
    assert.match(
      (await until(() => refused.state)).problem,
      /You lack a permission .* get on configmaps in shop/,
    );
  });

  it("notices a dead connection, and then catches up with what it missed", async function () {
    this.timeout(120_000);
    const settings = await lab.kube.apply(
      configMap(`${await lab.namespace("shop")}/settings`, { level: "info" }),
    );
    const relay = await new Relay(lab.controlPlane.port).start();
    lab.defer(() => relay.stop());
    const path = join(temporaryDirectory("live-object"), "kubeconfig");
    const cluster = new Cluster({
      kubeconfig: writeKubeconfig(path, { ...lab.kube.credentials, server: relay.server }),
    });
    lab.defer(() => cluster.close());
    const live = follow(cluster, settings);
    await until(() => live.state?.is === "present");
    // Only the watch can bring this change, so the watch is open once it has arrived.
    await lab.kube.patch(settings, { data: { level: "warn" } });
    await until(() => live.state.object?.data.level === "warn");

    relay.freezeAll();
    await lab.kube.patch(settings, { data: { level: "debug" } });
    assert.match(
      await until(() => live.state.problem, { timeout: 45_000 }),
      /watch on configmaps has gone silent/,
    );
    await relay.restore();
    await until(() => live.state.object?.data.level === "debug", { timeout: 45_000 });
  });

  it("completes a chain with its Certificate and its pods", async () => {
    const namespace = await lab.namespace("certs");
    await lab.installCrd({ apiVersion: "cert-manager.io/v1", kind: "Certificate", plural: "certificates" });
    const conditions = [{ type: "Ready", status: "False", reason: "Expired", message: "It has expired" }];
    const certificate = manifest("cert-manager.io/v1", "Certificate", `${namespace}/site`, {
      spec: { secretName: "tls" },
      status: { conditions },
    });
    const tls = secret(
      `${namespace}/tls`,
      { crt: "x" },
      { annotations: { "cert-manager.io/certificate-name": "site" } },
    );
    const web = deployment(`${namespace}/web`, {
      annotations: { "reloader.stakater.com/auto": "true" },
      mounts: [tls],
    });
    await lab.kube.apply([certificate, tls, web]);
    const agent = await lab.startAgent({ flags: ["--features=reload"] });
    await agent.finding(web, { state: "in-sync" });
    await until(async () => (await lab.kube.list("Pod", { namespace })).length);

    const view = { place: "lab", status: agent.status, live: true, ageMs: 0 };
    const explained = async ({ cluster }, object) =>
      explanationLines(
        view,
        refOf(object),
        [],
        await readChainEnds(cluster, view.status.findings, refOf(object)),
      ).join("\n");
    const reader = await clusterOf(
      allow("get list", "secrets pods deployments.apps certificates.cert-manager.io"),
    );
    assert.match(
      await explained(reader, web),
      /\[blocked\] Certificate \S+\/site: It has expired \(Expired\)\n +Next: /,
    );
    assert.match(
      await explained(reader, certificate),
      /Secret \S+\/tls.*Deployment \S+\/web.*Pod \S+\/web-/s,
    );
    assert.match(await explained(await clusterOf(), web), /Not shown\n +You lack a permission/);
  });
});
