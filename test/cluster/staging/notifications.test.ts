import assert from "node:assert/strict";
import { join } from "node:path";
import {
  Child,
  consistently,
  eventually,
  Fleet,
  freePort,
  LOOPBACK,
  PROJECT_ROOT,
  parseManifests,
  Receiver,
  temporaryDirectory,
  until,
  useLab,
} from "../../lab";
import { fileOf, runTool, toolPath } from "../../lab/tools";
import { memory, QUICK, startNats } from "../rollout/helpers";
import { recording, startTriggerAgent, tenantOf } from "../trigger/helpers";

const STAGED = { "undrift.dev/reload-canary": "1", "undrift.dev/reload-soak": "1h" };
const RELOADING = ["--features=reflect,reload", "--reload-debounce=0s"];

describe("notifications", function () {
  this.timeout(240_000);
  const lab = useLab();
  let receiver;
  let notify;
  beforeEach(async () => {
    receiver = await Receiver.start(lab);
    notify = [`--notify-url=${receiver.url}`, "--notify-after=2s"];
    lab.node.crashOn("bad");
  });
  const titles = () => receiver.messages.map(({ text }) => text.split("\n")[0]);

  it("are one for a held change and one for its recovery, across restarts of the agent", async () => {
    const agent = await lab.startAgent({ flags: [...RELOADING, ...notify, "--notify-cluster=prod"] });
    const fleet = await Fleet.start(lab, agent, 3, STAGED);
    await fleet.set("bad");
    const { status, type, findings } = await receiver.message(1);
    assert.deepEqual(
      [status, type, findings.map(({ reason }) => reason)],
      ["firing", "change", ["UnavailableAfterReload", "HeldByCanary", "HeldByCanary"]],
    );

    await until(() => agent.logs.some((line) => line.includes("msg=notified")));
    await agent.restart();
    await agent.finding(fleet.source, { reason: "CanaryFailed" });
    await consistently(() => receiver.messages.length === 1, { during: 5000 });
    await agent.kill();
    await fleet.set("first");
    await agent.start();
    assert.equal((await receiver.message(2)).status, "resolved");
    assert.deepEqual(titles(), [
      `[prod] Secret ${fleet.home}/tls: 1 stalled, 2 held`,
      `[prod] Secret ${fleet.home}/tls: recovered; nothing is stalled or held`,
    ]);
  });

  it("are none for a change that succeeds, and are tried again while the receiver refuses", async () => {
    const agent = await lab.startAgent({ flags: [...RELOADING, ...notify] });
    const fleet = await Fleet.start(lab, agent, 2);
    await fleet.set("second");
    await fleet.settled([1, 1]);
    receiver.status = 503;
    await fleet.set("bad");
    const pod = `Pod ${agent.namespace}/${agent.setup.podName}`;
    await agent.finding(pod, { reason: "NotificationFailed", message: /status 503/ });
    for (const workload of fleet.workloads) await agent.finding(workload, { state: "blocked" });
    receiver.status = 200;
    await agent.noFinding(pod, { reason: "NotificationFailed" }, { timeout: 90_000 });
    assert.deepEqual(titles(), [`Secret ${fleet.home}/tls: 2 stalled`]);
    assert.ok(![...agent.logs, ...agent.messages].some((text) => text.includes("secret-token")));
  });

  it("tell of a halted rollout", async () => {
    const agent = await lab.startAgent({ flags: ["--features=rollout", ...QUICK, ...notify] });
    const namespace = await lab.namespace("bus");
    const nats = await startNats(lab, agent, namespace);
    const undo = lab.nats.ignore(nats.cluster, "pod.resources");
    await nats.edit(memory("700Mi"));
    await receiver.message(1);
    undo();
    await nats.annotate({ "undrift.dev/rollout-retry": "again" });
    await receiver.message(2);
    assert.match(titles()[0], /^NatsCluster \S+: halted: replacing pods does not help/);
    assert.match(titles()[1], /^NatsCluster \S+: recovered/);
  });

  it("tell of a failing trigger", async () => {
    const agent = await startTriggerAgent(lab, { flags: notify });
    const tenant = await tenantOf(lab, agent);
    await tenant.hooks("push");
    const sensor = await tenant.sensor("recorder", { triggers: [recording({ ref: "body.ref" })] });
    await tenant.post({});
    assert.equal((await receiver.message(1)).findings[0].reason, "TriggerFailed");
    await tenant.post({ ref: "main" });
    await agent.finding(sensor, { reason: "Fired" });
    await receiver.message(2);
    assert.deepEqual(
      receiver.messages.map(({ type, status, object }) => [type, status, object.name]),
      [
        ["trigger", "firing", "recorder"],
        ["trigger", "resolved", "recorder"],
      ],
    );
  });
});

describe("the chart's alerts, in Prometheus", function () {
  this.timeout(300_000);
  const lab = useLab();

  /** Runs the chart's rules, each with a `for` of one second, on a scrape like that of the ServiceMonitor. */
  async function startPrometheus(agent, honorLabels: boolean) {
    const values = fileOf({ image: { repository: "undrift" }, monitoring: { alerts: true } });
    const chart = join(PROJECT_ROOT, "agent/deploy");
    const rendered = await runTool("helm", [
      "template",
      "undrift",
      chart,
      "-n",
      agent.namespace,
      "-f",
      values,
    ]);
    const { spec } = parseManifests(rendered).find(({ kind }) => kind === "PrometheusRule");
    for (const rule of spec.groups.flatMap(({ rules }) => rules)) rule.for = "1s";
    const target = {
      targets: [`${LOOPBACK}:${agent.setup.probePort}`],
      labels: { namespace: agent.namespace },
    };
    const config = fileOf({
      global: { scrape_interval: "2s", evaluation_interval: "1s" },
      rule_files: [fileOf(spec)],
      scrape_configs: [{ job_name: "undrift", honor_labels: honorLabels, static_configs: [target] }],
    });
    const address = `${LOOPBACK}:${await freePort()}`;
    const prometheus = new Child(await toolPath("prometheus"), [
      `--config.file=${config}`,
      `--web.listen-address=${address}`,
      `--storage.tsdb.path=${temporaryDirectory("prometheus")}`,
    ]);
    lab.defer(() => prometheus.kill());
    return async () => {
      const { data } = await (await fetch(`http://${address}/api/v1/alerts`)).json();
      return data.alerts
        .filter(({ state }) => state === "firing")
        .map(({ labels, annotations }) => [labels.alertname, labels.namespace, annotations.summary])
        .sort();
    };
  }

  it("name the object, in its own namespace, whether or not the scrape honors labels", async () => {
    const agent = await lab.startAgent({ flags: RELOADING });
    const fleet = await Fleet.start(lab, agent, 2, STAGED);
    const servers = [await startPrometheus(agent, false), await startPrometheus(agent, true)];
    const fire = async (expected) => {
      for (const firing of servers)
        await eventually(async () => assert.deepEqual(await firing(), expected), { timeout: 90_000 });
    };
    lab.node.crashOn("bad");
    await fleet.set("bad");
    const { home } = fleet;
    const [canary, held] = fleet.namespaces;
    await fire([
      ["UndriftBlocked", canary, `Deployment ${canary}/web needs a person (UnavailableAfterReload).`],
      ["UndriftBlocked", held, `Deployment ${held}/web needs a person (HeldByCanary).`],
      [
        "UndriftChangeHeld",
        home,
        `Secret ${home}/tls has a change that has stalled or is held (CanaryFailed).`,
      ],
    ]);
    await fleet.set("first");
    await fire([]);
  });
});
