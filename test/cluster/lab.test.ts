import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { PassThrough } from "node:stream";
import { KubeConfig, PortForward } from "@kubernetes/client-node";
import {
  allow,
  Child,
  configMap,
  consistently,
  deployment,
  eventually,
  FaultProxy,
  isReady,
  isRolledOut,
  Kube,
  listen,
  manifest,
  natsCluster,
  PROJECT_ROOT,
  Relay,
  secret,
  uniqueName,
  until,
  useLab,
} from "../lab";

const containers = [{ name: "app", image: "example.invalid/app:1" }];
const uidsOf = (objects) => objects.map(({ metadata }) => metadata.uid);

describe("the lab", () => {
  const lab = useLab();
  let namespace: string;

  beforeEach(async () => {
    namespace = await lab.namespace();
  });

  describe("node", () => {
    it("lets a Deployment roll", async () => {
      const web = await lab.kube.apply(deployment(`${namespace}/web`, { replicas: 2 }));
      await eventually(async () => isRolledOut(await lab.kube.get(web)));

      await lab.kube.apply(deployment(`${namespace}/web`, { replicas: 2, container: { image: "app:2" } }));

      await eventually(async () => {
        const pods = await lab.kube.list("Pod", { namespace });
        const images = pods.map((pod) => isReady(pod) && pod.status.containerStatuses[0].image);
        assert.deepEqual(images, ["app:2", "app:2"]);
      });
    });

    it("takes a pod through the stages that a test asks for", async () => {
      const letStart = lab.node.keepPending({ namespace });
      const pod = await lab.kube.create(manifest("v1", "Pod", `${namespace}/one`, { spec: { containers } }));
      const status = async () => (await lab.kube.get(pod)).status;
      await until(async () => (await status()).containerStatuses[0].state.waiting);

      letStart();
      await eventually(async () => isReady(await lab.kube.get(pod)));

      await lab.node.restartContainers(pod);
      lab.node.keepUnready(pod);
      await eventually(async () => !isReady(await lab.kube.get(pod)));
      assert.equal((await status()).phase, "Running");
      assert.equal((await status()).containerStatuses[0].restartCount, 1);
    });

    it("crashes a pod after it was Ready, and starts it again", async () => {
      const namespace = await lab.namespace();
      const recover = lab.node.failAfterReady({ namespace }, 500);
      const versions = [];
      await lab.kube.watch("Pod", { namespace }, (_type, pod) => versions.push(pod));
      const container = () => versions.at(-1).status.containerStatuses[0];
      await lab.kube.create(deployment(`${namespace}/web`));

      await eventually(() => assert.equal(container().state.waiting.reason, "CrashLoopBackOff"));
      assert.deepEqual(versions.slice(-2).map(isReady), [true, false]);

      recover();
      await eventually(() => isReady(versions.at(-1)));
      assert.equal(container().restartCount, 1);
    });

    it("lets a Job complete", async () => {
      lab.node.finish({ namespace });
      const spec = { template: { spec: { containers, restartPolicy: "Never" } } };
      const job = await lab.kube.create(manifest("batch/v1", "Job", `${namespace}/once`, { spec }));
      await until(async () => (await lab.kube.get(job)).status.succeeded);
    });

    it("carries bytes through a port-forward", async () => {
      const shouter = createServer((socket) => socket.on("data", (text) => socket.end(`${text}!`)));
      lab.defer(() => shouter.close());
      const pod = await lab.kube.create(manifest("v1", "Pod", `${namespace}/one`, { spec: { containers } }));
      lab.node.forward(pod, 8080, await listen(shouter));
      await eventually(async () => isReady(await lab.kube.get(pod)));

      const config = new KubeConfig();
      config.loadFromFile(lab.kubeconfig);
      const [input, output] = [new PassThrough(), new PassThrough()];
      await new PortForward(config).portForward(namespace, "one", [8080], output, null, input);
      input.write("hello");

      assert.equal(String(await once(output, "data")), "hello!");
    });
  });

  describe("stand-in for nats-operator", () => {
    const withMemory = (memory) =>
      natsCluster(`${namespace}/bus`, { pod: { resources: { limits: { memory } } } });
    const memoryOf = (pods) => pods.map(({ spec }) => spec.containers[0].resources.limits?.memory);

    it("leaves old pods alone, and recreates a lost one from the new spec", async () => {
      const cluster = await lab.kube.apply(withMemory("512Mi"));
      const old = await lab.nats.readyPodsOf(cluster);

      await lab.kube.apply(withMemory("700Mi"));
      const assertUntouched = async () =>
        assert.deepEqual(uidsOf(await lab.nats.podsOf(cluster)), uidsOf(old));
      await consistently(assertUntouched, { during: 1000 });

      await lab.kube.delete(old[0]);
      assert.deepEqual(memoryOf(await lab.nats.readyPodsOf(cluster)), ["700Mi", "512Mi"]);
    });

    it("ignores a field when told to", async () => {
      lab.nats.ignore(withMemory("512Mi"), "pod.resources");
      const cluster = await lab.kube.apply(withMemory("512Mi"));
      assert.deepEqual(memoryOf(await lab.nats.readyPodsOf(cluster)), [undefined, undefined]);
    });

    it("replaces the pods for a new version", async () => {
      const cluster = await lab.kube.apply(natsCluster(`${namespace}/bus`));
      const version = async () => (await lab.kube.get(cluster)).status.currentVersion;
      await eventually(async () => assert.equal(await version(), "2.1.9"));

      await lab.kube.patch(cluster, { spec: { version: "v2.2.0" } });

      await eventually(async () => assert.equal(await version(), "2.2.0"));
      const images = (await lab.nats.podsOf(cluster)).map(({ spec }) => spec.containers[0].image);
      assert.deepEqual(images, ["nats:2.2.0", "nats:2.2.0"]);
    });
  });

  describe("control plane", () => {
    it("shows in the audit log who wrote what, as whom, and what was refused", async () => {
      const writer = await lab.serviceAccount(`${namespace}/writer`, {
        rules: allow("create", "configmaps"),
      });
      const person = await lab.person({ rules: allow("impersonate", "serviceaccounts") });
      await writer.kube.create(configMap(`${namespace}/before`));
      const mark = await lab.audit.mark();

      const path = `/api/v1/namespaces/${namespace}/configmaps`;
      await person.kube.request("POST", path, configMap("after"), { "impersonate-user": writer.user });
      await assert.rejects(person.kube.delete(`ConfigMap ${namespace}/after`), { code: 403 });

      assert.deepEqual(await mark.writes(writer), []);
      assert.deepEqual(
        (await mark.writes(person)).map(({ summary, as, code }) => [summary, as, code]),
        [
          [`create configmaps ${namespace}/after`, writer.user, 201],
          [`delete configmaps ${namespace}/after`, undefined, 403],
        ],
      );
    });

    it("goes back to a snapshot, versions included, and then runs on", async () => {
      const namespace = await lab.namespace();
      const before = await lab.kube.create(secret(`${namespace}/db`, { password: "old" }));
      const snapshot = await lab.controlPlane.snapshotEtcd();
      let after = before;
      for (let n = 0; n < 100; n++) after = await lab.kube.annotate(before, { n: `${n}` });

      await lab.controlPlane.restoreEtcd(snapshot);
      assert.deepEqual(await lab.kube.get(before), before);
      const web = await lab.kube.create(deployment(`${namespace}/web`));
      assert.ok(Number(web.metadata.resourceVersion) < Number(after.metadata.resourceVersion));
      await lab.controlPlane.waitFor(async () => isRolledOut(await lab.kube.get(web)));
    }).timeout(300_000);

    it("deletes a PersistentVolume and a cluster-scoped custom resource to the end", async () => {
      await lab.installCrd({ apiVersion: "lab.example/v1", kind: "Mouse", plural: "mice", scope: "Cluster" });
      const spec = {
        capacity: { storage: "1Gi" },
        accessModes: ["ReadWriteOnce"],
        hostPath: { path: "/data" },
      };
      const objects = await lab.kube.apply([
        manifest("lab.example/v1", "Mouse", "jerry"),
        manifest("v1", "PersistentVolume", uniqueName("data"), { spec }),
      ]);
      for (const object of objects) {
        await lab.kube.delete(object);
        await lab.kube.gone(object);
      }
    });
  });

  describe("processes", () => {
    it("runs the agent as its ServiceAccount, through the proxy, and restarts it", async () => {
      const mark = await lab.audit.mark();
      const agent = await lab.startAgent({ proxy: true });
      assert.notDeepEqual(
        await mark.requests(agent, { verb: "list", resource: "namespaces", code: 200 }),
        [],
      );

      await agent.watcher({ resource: "namespaces", state: "live" });
      await until(() =>
        agent.proxy.requests.some(({ verb, resource }) => `${verb} ${resource}` === "watch namespaces"),
      );
      await agent.proxy.expireWatches({ resource: "namespaces" }).hit();

      await agent.kill();
      await agent.restart();
      assert.equal(await agent.stop(), 0);
    });

    it("leaves no process and no file behind when it is killed", async () => {
      const script = `
        const { Child, temporaryDirectory } = require("./test/lab/processes.ts");
        console.log(JSON.stringify([new Child("sleep", ["600"]).pid, temporaryDirectory("doomed")]));`;
      const parent = new Child(process.execPath, ["--require=tsx/cjs", "--eval", script], {
        cwd: PROJECT_ROOT,
      });
      const [pid, directory] = await until(() =>
        JSON.parse(parent.lines.find((line) => line.startsWith("["))),
      );
      const stateOf = () => spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout.trim();
      assert.match(stateOf(), /^[RSD]/);

      parent.signal("SIGKILL");

      await eventually(() => !existsSync(directory));
      assert.match(stateOf(), /^(Z|$)/);
    });
  });

  describe("faults", () => {
    let relay: Relay;
    let proxy: FaultProxy;
    let client: Kube;

    beforeEach(async () => {
      proxy = await new FaultProxy(lab.controlPlane.port, lab.controlPlane.tls).start();
      relay = await new Relay(proxy.port).start();
      client = new Kube({ ...lab.kube.credentials, server: relay.server });
      lab.defer(() => [relay.stop(), proxy.stop()]);
    });

    /** Opens a watch, and gives a function that tells what it has delivered and whether it is open. */
    async function openWatch() {
      const reply = await client.open(
        "GET",
        `/api/v1/namespaces/${namespace}/configmaps?watch=true&resourceVersion=0`,
      );
      const watch = { code: reply.statusCode, text: "", open: true };
      reply.on("data", (chunk) => Object.assign(watch, { text: watch.text + chunk }));
      reply.on("error", () => {}).on("close", () => Object.assign(watch, { open: false }));
      return watch;
    }

    for (const [fault, cause] of [
      ["a frozen connection", () => relay.freeze()],
      ["a swallowed watch", () => proxy.swallowWatches({ resource: "configmaps" })],
    ]) {
      it(`keeps ${fault} open and silent, while a new watch works`, async () => {
        const old = await openWatch();
        cause();
        const fresh = await openWatch();
        await lab.kube.create(configMap(`${namespace}/news`));
        await until(() => fresh.text.includes("news"));
        await consistently(() => assert.deepEqual(old, { code: 200, text: "", open: true }), { during: 500 });
      });
    }

    it("refuses connections until it is restored", async () => {
      relay.refuse();
      await assert.rejects(client.request("GET", "/version"), { code: "ECONNREFUSED" });
      await relay.restore();
      assert.equal((await client.request("GET", "/version")).major, "1");
    });

    it("answers a watch with 410 in both forms", async () => {
      proxy.expireWatches({}, { as: "status" });
      assert.equal((await openWatch()).code, 410);

      proxy.expireWatches({}, { as: "event" });
      const watch = await openWatch();
      await until(() => !watch.open);
      assert.deepEqual([watch.code, JSON.parse(watch.text).object.code], [200, 410]);
    });

    it("throttles only the matching request", async () => {
      proxy.answer({ verb: "list", resource: "pods", namespace }, 429, { retryAfter: 2 });
      const list = (plural) => client.open("GET", `/api/v1/namespaces/${namespace}/${plural}`);
      const replies = [await list("secrets"), await list("pods"), await list("pods")];
      const outcomes = replies.map((reply) => `${reply.resume().statusCode} ${reply.headers["retry-after"]}`);
      assert.deepEqual(outcomes, ["200 undefined", "429 2", "200 undefined"]);
    });

    it("loses the reply to a write that succeeded", async () => {
      proxy.loseReply({ resource: "configmaps" });
      await assert.rejects(client.create(configMap(`${namespace}/made`)), { code: "ECONNRESET" });
      assert.ok(await lab.kube.find(`ConfigMap ${namespace}/made`));
    });
  });
});
