import assert from "node:assert/strict";
import { allow, configMap, dataOf, deployment, manifest, secret, until, useLab } from "../../lab";
import { runTool } from "../../lab/tools";
import { PAUSED_AT, reloading, undrift } from "./fixtures";

const R = "reflector.v1.k8s.emberstack.com";

describe("taking over", () => {
  const lab = useLab();
  const stampOf = async (workload) =>
    (await lab.kube.get(workload)).spec.template.spec.containers[0].env?.[0]?.value;

  const WRITING = allow("patch", "secrets deployments.apps");

  async function reloader(namespace, args = [], env = [], rights = { rules: WRITING }) {
    await lab.serviceAccount(`${namespace}/reloader`, rights);
    const object = deployment(`${namespace}/watcher`, { pod: { serviceAccountName: "reloader" } });
    Object.assign(object.spec.template.spec.containers[0], {
      image: "ghcr.io/stakater/reloader:v1.4.21",
      args,
      env,
    });
    return lab.kube.apply(object);
  }

  async function reflector(namespace, env = [], rights = { rules: WRITING }) {
    await lab.serviceAccount(`${namespace}/reflector`, rights);
    const containers = [
      { name: "reflector", image: "docker.io/emberstack/kubernetes-reflector:10.0.63", env },
    ];
    return lab.kube.create(
      manifest("v1", "Pod", `${namespace}/reflector`, {
        labels: { "app.kubernetes.io/name": "reflector" },
        spec: { containers, serviceAccountName: "reflector" },
      }),
    );
  }

  async function running(...predecessors) {
    for (const one of predecessors) {
      await until(async () => {
        const { status } = await lab.kube.get(one);
        return status.phase === "Running" || status.readyReplicas;
      });
    }
  }

  function source(home, away) {
    const annotations = {
      [`${R}/reflection-allowed`]: "true",
      [`${R}/reflection-auto-enabled`]: "true",
      [`${R}/reflection-auto-namespaces`]: away,
    };
    return lab.kube.apply(secret(`${home}/db`, { password: "first" }, { annotations }));
  }

  it("stands by while they run, and then makes up for what they missed, once", async () => {
    const [tools, shop, free] = [
      await lab.namespace("tools"),
      await lab.namespace("shop"),
      await lab.namespace("free"),
    ];
    const [oldReloader, oldReflector] = [
      await reloader(tools, [`--namespaces=${shop}`]),
      await reflector(tools),
    ];
    await running(oldReloader, oldReflector);
    const db = await source(tools, shop);
    for (const namespace of [shop, free])
      await lab.kube.apply(configMap(`${namespace}/settings`, { a: "1" }));
    const [missed, handled, outside] = await lab.kube.apply([
      reloading(`${shop}/missed`),
      reloading(`${shop}/handled`),
      reloading(`${free}/outside`),
    ]);
    const mark = await lab.audit.mark();
    const agent = await lab.startAgent({ flags: ["--reload-debounce=0s"] });
    await agent.finding(oldReloader, { state: "blocked", reason: "StandingBy", feature: "reload" });
    await agent.finding(oldReflector, { state: "blocked", reason: "StandingBy", feature: "reflect" });
    await agent.finding(`Secret ${shop}/db`, { reason: "StandingBy" });

    for (const namespace of [shop, free])
      await lab.kube.patch(`ConfigMap ${namespace}/settings`, { data: { a: "2" } });
    const hash = await until(() => stampOf(outside));
    await agent.finding(missed, { reason: "StandingBy" });
    await agent.stop();
    // What Reloader does, while the agent is down too.
    const containers = [
      {
        name: handled.spec.template.spec.containers[0].name,
        env: [{ name: "STAKATER_SETTINGS_CONFIGMAP", value: hash }],
      },
    ];
    await lab.kube.patch(
      handled,
      { spec: { template: { spec: { containers } } } },
      { type: "strategic-merge-patch" },
    );
    await agent.start();
    const writesToShop = async () =>
      (await mark.writes(agent))
        .map(({ summary }) => summary)
        .filter((line) => line.includes(`${shop}/`) && !/events|accessreviews/.test(line));
    await lab.audit.quiet(agent);
    assert.deepEqual(await writesToShop(), []);

    await lab.kube.delete(oldReloader);
    await lab.kube.delete(oldReflector);
    await until(async () => (await stampOf(missed)) === hash);
    await agent.finding(db, { state: "in-sync" });
    await agent.noFinding(oldReloader);
    await lab.audit.quiet(agent);
    assert.deepEqual((await writesToShop()).sort(), [
      `create secrets ${shop}/db`,
      `patch deployments ${shop}/missed`,
    ]);
  });

  it("stands by only where one has a running pod and the right to write", async () => {
    const [tenant, idle, shop] = await Promise.all(
      ["tenant", "idle", "shop"].map((name) => lab.namespace(name)),
    );
    lab.node.keepPending({ namespace: idle });
    const podless = [await reloader(idle), await reflector(idle)];
    const local = await reflector(tenant, [], { rules: WRITING, namespaces: [tenant] });
    const powerless = await reloader(tenant, [`--namespaces=${shop}`], [], {
      rules: WRITING,
      namespaces: [tenant],
    });
    await running(local, powerless);
    await source(idle, `${tenant},${shop}`);
    await lab.kube.apply(configMap(`${shop}/settings`, { a: "1" }));
    const web = await lab.kube.apply(reloading(`${shop}/web`));

    const agent = await lab.startAgent({ flags: ["--reload-debounce=0s"] });
    await agent.finding(local, { reason: "StandingBy", message: new RegExp(`no mirror in ${tenant} while`) });
    await agent.finding(powerless, { state: "inactive", reason: "PredecessorRuns" });
    await agent.finding(`Secret ${tenant}/db`, { reason: "StandingBy" });
    await agent.finding(`Secret ${shop}/db`, { state: "in-sync" });
    await lab.kube.patch(`ConfigMap ${shop}/settings`, { data: { a: "2" } });
    await until(() => stampOf(web));
    assert.deepEqual(
      podless.flatMap((one) => agent.findingsOn(one)),
      [],
    );
  });

  it("stands by in a controller's own namespace alone, and says so, if it may not ask for its rights", async () => {
    const [tenant, home, shop] = await Promise.all(
      ["tenant", "home", "shop"].map((name) => lab.namespace(name)),
    );
    const agent = await lab.startAgent({ proxy: true });
    agent.proxy.answer({ resource: "localsubjectaccessreviews" }, 403, { times: Number.POSITIVE_INFINITY });
    await agent.finding(await reflector(tenant), { state: "blocked", message: /upgrade Undrift's roles/ });
    await source(home, `${tenant},${shop}`);
    await agent.finding(`Secret ${tenant}/db`, { reason: "StandingBy" });
    await agent.finding(`Secret ${shop}/db`, { state: "in-sync" });
  });

  it("acts at once with --stand-by=false", async () => {
    const [tools, shop] = [await lab.namespace("tools"), await lab.namespace("shop")];
    await reflector(tools);
    const db = await source(tools, shop);
    const agent = await lab.startAgent({ flags: ["--stand-by=false"] });
    await agent.finding(db, { state: "in-sync", summary: /1 mirror/ });
  });

  it("gives the command that frees an EventSource from Argo's finalizer, and then replays nothing", async () => {
    const namespace = await lab.namespace("argo");
    await lab.serviceAccount(`${namespace}/default`, {
      rules: allow("list watch", "configmaps"),
      namespaces: [namespace],
    });
    await lab.kube.apply(configMap(`${namespace}/old`, {}));
    const added = { namespace, version: "v1", resource: "configmaps", eventTypes: ["ADD"] };
    const source = manifest("argoproj.io/v1alpha1", "EventSource", `${namespace}/maps`, {
      spec: { resource: { added } },
    });
    source.metadata.finalizers = ["eventsource-controller"];
    await lab.kube.apply(source);
    const agent = await lab.startAgent({ flags: ["--features=trigger"] });
    const { message } = await agent.finding(source, { state: "blocked", reason: "OwnedByArgo" });
    const command = message.split("run: ")[1];
    assert.ok((await undrift(lab.kubeconfig, "plan")).stdout.includes(command));

    await runTool("kubectl", command.replaceAll("'", "").split(" ").slice(1), lab.kubeconfig);
    await agent.finding(source, { state: "in-sync" });
    await lab.kube.apply(configMap(`${namespace}/new`, {}));
    const { details } = await agent.finding(source, ({ details }) => details?.length > 0);
    assert.match(details.join("\n"), /^\S+ added dropped: no running Sensor depends on it$/);
  });

  it("plans: the equal values and each write, with no write of its own and no credential", async () => {
    const [tools, shop, edited] = [
      await lab.namespace("tools"),
      await lab.namespace("shop"),
      await lab.namespace("edited"),
    ];
    await until(
      async () =>
        JSON.parse((await undrift(lab.kubeconfig, "plan", "--format=json")).stdout).found.length === 0,
    );
    await reloader(
      tools,
      ["--log-level=info", "--reload-strategy", "annotations", "--enable-ha=true", "--enable-pprof"],
      [{ name: "ALERT_WEBHOOK_URL", value: "https://example.com/hunter2" }],
    );
    await reflector(tools, [{ name: "ES_Reflector__Watcher__ExcludedNamespaces", value: "kube-*" }]);
    await source(tools, `${shop},${edited}`);
    const annotations = { [`${R}/reflects`]: `${tools}/db`, [`${R}/auto-reflects`]: "True" };
    const mirror = await lab.kube.apply(secret(`${edited}/db`, { password: "edited" }, { annotations }));
    const overdue = await lab.kube.apply(
      reloading(`${shop}/overdue`, {
        "deployment.reloader.stakater.com/pause-period": "1m",
      }),
    );
    // As Reloader does, one write sets both. A pause that came apart from its annotation is a person's.
    await lab.kube.patch(overdue, {
      metadata: { annotations: { [PAUSED_AT]: "2020-01-01T00:00:00Z" } },
      spec: { paused: true },
    });

    const json = await undrift(lab.kubeconfig, "plan", "--format=json");
    const { values, writes, notes } = JSON.parse(json.stdout);
    assert.deepEqual(values, {
      features: { reflect: true, reload: true },
      ha: { enabled: true },
      args: ["--reflect-excluded-namespaces=kube-*", "--reload-strategy=annotations"],
      env: [{ name: "ALERT_WEBHOOK_URL", value: "COPY-FROM-RELOADER" }],
    });
    assert.match(notes[0], /--enable-pprof/);
    assert.deepEqual(
      writes
        .filter(({ object }) => [tools, shop, edited].includes(object.namespace))
        .map(({ action }) => action),
      ["end its pause period", "update the mirror, which differs in password", "create the mirror"],
    );
    const text = await undrift(lab.kubeconfig, "plan");
    assert.match(text.stdout, new RegExp(`Secret ${shop}/db +create the mirror`));
    assert.doesNotMatch(text.stdout + json.stdout, /hunter2/);
    assert.deepEqual(dataOf(await lab.kube.get(mirror)), { password: "edited" });
    assert.equal(await lab.kube.find(`Secret ${shop}/db`), null);
  });
});
