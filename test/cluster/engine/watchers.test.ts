import assert from "node:assert/strict";
import { join } from "node:path";
import { Engine } from "../../../agent/engine/engine";
import { ApiClient } from "../../../shared/kube/api/api-client";
import { Credentials } from "../../../shared/kube/login/credentials";
import { createLog } from "../../../shared/util/log";
import {
  agentRules,
  allow,
  configMap,
  deployment,
  encoded,
  eventually,
  FaultProxy,
  LOOPBACK,
  manifest,
  secret,
  uniqueName,
  until,
  useLab,
  writeKubeconfig,
} from "../../lab";
import { holds, mirroringTo, usePlaces } from "../reflect/objects";

const SECRETS = { resource: "secrets" };
const isFullList = ({ verb, resource, uri }) =>
  verb === "list" && resource === "secrets" && !uri.includes("probe");

describe("a watcher", () => {
  const lab = useLab();
  const at = usePlaces(lab, () => ({ proxy: true }));
  let source;
  let watcher;
  const mirror = () => `Secret ${at.a}/${at.name}`;
  const change = () => lab.kube.patch(source, { data: encoded({ token: "second" }) });
  const changeArrives = () => holds(lab, mirror(), { token: "second" });

  beforeEach(async () => {
    source = await lab.kube.apply(
      secret(`${at.home}/${at.name}`, { token: "first" }, { annotations: mirroringTo(at.a) }),
    );
    await at.agent.finding(source, { state: "in-sync" });
    watcher = await at.agent.watcher({ ...SECRETS, state: "live" });
  });

  it("reopens a watch that went silent on a live connection, and leaves quiet ones alone", async () => {
    const mark = await lab.audit.mark();
    assert.equal(at.agent.proxy.swallowWatches(SECRETS), 1);
    await change();
    await changeArrives();

    const healed = await at.agent.watcher({ ...SECRETS, state: "live", reconnects: watcher.reconnects + 1 });
    assert.match(healed.recentReconnects[0].cause, /stopped delivering/);
    assert.deepEqual(await mark.requests(at.agent, isFullList), []);
    const everStale = at.agent.history.watchers
      .filter(({ state }) => state === "stale")
      .map(({ resource }) => resource);
    assert.deepEqual([...new Set(everStale)], ["secrets"]);
  });

  it("resumes without a list when the server ends the watch", async () => {
    const mark = await lab.audit.mark();
    at.agent.proxy.endWatches(SECRETS);
    await change();
    await changeArrives();
    assert.deepEqual(await mark.requests(at.agent, isFullList), []);
  });

  for (const as of ["event", "status"]) {
    it(`lists again after a 410 that comes as ${as === "event" ? "an" : "a"} ${as}, and sees a deletion that it missed`, async () => {
      at.agent.proxy.swallowWatches(SECRETS);
      await lab.kube.delete(source);
      at.agent.proxy.expireWatches(SECRETS, { as });
      await lab.kube.gone(mirror());
      await at.agent.watcher({ ...SECRETS, state: "live", lists: watcher.lists + 1 });
    });
  }

  it("deletes nothing while its list fails", async () => {
    const failing = at.agent.proxy.answer(isFullList, 500, { times: Number.POSITIVE_INFINITY });
    const mark = await lab.audit.mark();
    at.agent.proxy.expireWatches(SECRETS);
    await at.agent.watcher({ ...SECRETS, state: "failing" });
    await at.agent.finding(`Pod ${at.agent.namespace}/${at.agent.setup.podName}`, { reason: "WatchFailing" });
    assert.equal((await at.agent.probe("/readyz")).status, 503);

    failing.remove();
    await at.agent.ready();
    assert.deepEqual(await mark.writes(at.agent), []);
  });

  it("is not live while a list that was asked for hangs", async () => {
    const hanging = at.agent.proxy.hold(isFullList);
    const annotations = { "undrift.dev/resync-requested-at": uniqueName("token") };
    await lab.kube.apply(configMap(`${at.agent.namespace}/undrift-control`, {}, { annotations }));
    await at.agent.watcher({ ...SECRETS, state: "stale", message: /list is under way/ });
    hanging.remove();
    await at.agent.watcher({ ...SECRETS, state: "live", lists: watcher.lists + 1 });
  });

  it("waits as long as Retry-After says", async () => {
    const refusal = at.agent.proxy.answer({ ...SECRETS, verb: "watch" }, 429, { retryAfter: 2 });
    const mark = await lab.audit.mark();
    const before = Date.now();
    at.agent.proxy.endWatches(SECRETS);
    await refusal.hit();
    await change();
    await changeArrives();
    const [reopened] = await mark.requests(at.agent, { ...SECRETS, verb: "watch" });
    assert.ok(Date.parse(reopened.at) - before >= 2000);
  });

  it("has one watch for each resource after the connection is cut again and again", async () => {
    for (let cuts = 0; cuts < 3; cuts++) {
      at.agent.relay.refuse();
      await at.agent.watcher({ ...SECRETS, state: "failing" });
      await at.agent.relay.restore();
      await at.agent.ready();
    }
    await change();
    await changeArrives();
    assert.equal((await at.agent.watcher(SECRETS)).lists, watcher.lists);
    await eventually(() => at.agent.proxy.endWatches() === at.agent.status.watchers.size);
  });
});

describe("a silent watch of workloads", () => {
  const lab = useLab();

  it("is replaced when the server's end of it fails to arrive, with no list", async () => {
    const agent = await lab.startAgent({ flags: ["--features=reload"], proxy: true });
    const mark = await lab.audit.mark();
    agent.proxy.swallowWatches({ resource: "deployments" });
    const annotations = { "reloader.stakater.com/auto": "true" };
    const workload = await lab.kube.apply(deployment(`${await lab.namespace()}/web`, { annotations }));
    await agent.finding(workload, {}, { timeout: 60_000 });

    const healed = await agent.watcher({ id: "apps/v1/Deployment", state: "live", reconnects: 1, lists: 1 });
    assert.match(healed.recentReconnects[0].cause, /outlived its timeout/);
    const watches = await mark.requests(agent, { verb: "watch", resource: "statefulsets" });
    for (const { uri } of watches) assert.match(uri, /timeoutSeconds=25\b/);
    assert.equal((await agent.watcher({ id: "apps/v1/StatefulSet" })).reconnects, 0);
  });
});

describe("a kind that seems to go", () => {
  const lab = useLab();
  const apiVersion = "watchers.example.com/v1";
  const widgets = { apiVersion, kind: "Widget", plural: "widgets" };

  it("keeps its objects through a proxy's 404s, loses them with its CRD, and is watched when it is back", async () => {
    const definition = await lab.installCrd(widgets);
    const widget = manifest(apiVersion, "Widget", `${await lab.namespace()}/one`);
    await lab.kube.create(widget);

    const { port, tls, directory } = lab.controlPlane;
    const proxy = await new FaultProxy(port, tls).start();
    const credentials = { ...lab.kube.credentials, server: `https://${LOOPBACK}:${proxy.port}` };
    const kubeconfig = writeKubeconfig(join(directory, uniqueName("kubeconfig")), credentials);
    const client = new ApiClient(new Credentials({ kubeconfig }), "test");
    const engine = new Engine(
      client,
      { ownNamespace: "default", dryRun: true },
      createLog("error", "text", () => {}),
    );
    lab.defer(() => engine.stop().then(() => [client.close(), proxy.stop()]));
    const cache = engine.watches.cache({
      type: { apiVersion, kind: "Widget" },
      project: (_, { name }) => name,
    });
    const [{ health }] = engine.watches.all();
    await engine.start();

    const everything = proxy.answer({}, 404, { times: Number.POSITIVE_INFINITY });
    proxy.endWatches({ resource: "widgets" });
    await until(() => health.state === "failing" && everything.hits >= 3);
    assert.deepEqual([...cache.values()], ["one"]);
    everything.remove();
    await until(() => health.state === "live");

    await lab.kube.delete(definition);
    await until(() => health.state === "not-installed");
    assert.deepEqual([...cache.values()], []);
    await lab.kube.gone(definition);
    await lab.installCrd(widgets);
    await lab.kube.create(widget);
    await until(() => cache.get(widget.metadata));
  });
});

describe("an agent that lacks a permission", () => {
  const lab = useLab();

  it("names the rule, does the rest, and catches up when it is granted", async () => {
    const [home, a] = [await lab.namespace("home"), await lab.namespace("a")];
    const annotations = mirroringTo(a);
    const [settings, token] = await lab.kube.apply([
      configMap(`${home}/settings`, { key: "x" }, { annotations }),
      secret(`${home}/token`, { key: "x" }, { annotations }),
    ]);
    const readOnly = allow("get list watch", "configmaps namespaces");
    const agent = await lab.startAgent({ flags: ["--features=reflect"], rules: readOnly });
    const pod = `Pod ${agent.namespace}/${agent.setup.podName}`;

    await agent.finding(pod, { state: "blocked", reason: "Forbidden", message: /list on secrets/ });
    await agent.finding(settings, { state: "blocked", message: new RegExp(`create on configmaps in ${a}`) });

    await agent.setup.identity.grant({ rules: agentRules() });
    for (const source of [settings, token])
      await agent.finding(source, { state: "in-sync" }, { timeout: 60_000 });
    await until(() => agent.findingsOn(pod).length === 0, { timeout: 60_000 });
  });
});
