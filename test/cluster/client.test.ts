import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { Cluster } from "../../shared/client/cluster/cluster";
import { describeFailure } from "../../shared/client/cluster/failures";
import { explanationLines } from "../../shared/client/explain/explain";
import { AgentRequests } from "../../shared/client/requests";
import { StatusFeed } from "../../shared/client/stream/feed";
import { waitForResyncAnswer } from "../../shared/client/stream/resync-answer";
import { portForwardRoute } from "../../shared/client/stream/routes/route";
import {
  allow,
  configMap,
  consistently,
  deployment,
  eventually,
  Relay,
  refOf,
  secret,
  temporaryDirectory,
  until,
  useLab,
  writeKubeconfig,
} from "../lab";

const READER = [allow("list", "pods"), allow("get create", "pods/portforward")];

describe("the status client", function () {
  this.timeout(120_000);
  const lab = useLab();
  let agent;

  before(async () => {
    agent = await lab.startAgent();
  });

  function connect({
    kubeconfig = lab.kubeconfig,
    namespace = agent.namespace,
    silenceMs = 30_000,
    supervisor,
  } = {}) {
    const cluster = new Cluster({ kubeconfig, supervisor });
    const timing = { silenceMs, firstRetryMs: 100, maxRetryMs: 500 };
    const feed = new StatusFeed(portForwardRoute(cluster, namespace), timing);
    lab.defer(() => {
      feed.stop();
      cluster.close();
    });
    return { feed, requests: new AgentRequests(cluster, namespace) };
  }
  const live = (feed) => eventually(() => assert.deepEqual(feed.health, { state: "live" }));
  const problem = (feed, pattern) => eventually(() => assert.match(feed.health.problem, pattern));
  const kubeconfigWith = (credentials) =>
    writeKubeconfig(join(temporaryDirectory("client"), "kubeconfig"), {
      ...lab.kube.credentials,
      ...credentials,
    });
  const annotationsOf = async (target) => (await lab.kube.get(target)).metadata.annotations ?? {};

  describe("following the stream", () => {
    it("needs only to list pods and port-forward in the agent's namespace", async () => {
      const { kubeconfig } = await lab.person({ rules: READER, namespaces: [agent.namespace] });
      const { feed } = connect({ kubeconfig });
      await live(feed);
      assert.equal(feed.view.status.agent.pod, agent.setup.podName);
      assert.equal(feed.view.status.agent.loaded, true);
    });

    it("names each missing rule, and connects once it is granted", async () => {
      const person = await lab.person();
      const { feed } = connect({ kubeconfig: person.kubeconfig });
      await problem(feed, /lack a permission in undrift-lab: list on pods in undrift-/);
      await person.grant({ rules: allow("list", "pods") });
      await problem(feed, /lack a permission in undrift-lab: (get|create) on pods\/portforward in undrift-/);
      await person.grant({ rules: READER });
      await live(feed);
    });

    it("says when there is no agent, when it does not listen, and follows it to a new pod", async () => {
      const namespace = await lab.namespace("undrift");
      const { feed } = connect({ namespace });
      await problem(feed, /There is no Undrift agent in undrift-lab/);

      const first = await lab.installAgent({ namespace });
      await problem(feed, /agent's pod .* does not answer .*port 9091.*connection refused/);
      await first.start();
      await live(feed);

      await first.kill();
      await lab.kube.delete(`Pod ${namespace}/${first.setup.podName}`);
      await eventually(() => feed.view.live === false);
      const second = await lab.startAgent({ namespace });
      await eventually(() => feed.view.live && feed.view.status.agent.pod === second.setup.podName);
    });

    it("notices a frozen connection, names an unreachable cluster, and recovers from both", async () => {
      const relay = await new Relay(lab.controlPlane.port).start();
      lab.defer(() => relay.stop());
      const { feed } = connect({ kubeconfig: kubeconfigWith({ server: relay.server }), silenceMs: 7000 });
      await live(feed);

      relay.freezeAll();
      await problem(feed, /The agent stopped answering/);
      relay.refuse();
      await problem(feed, /Cannot reach undrift-lab: connect ECONNREFUSED/);
      await relay.restore();
      await live(feed);
    });

    it("is told on every message that findings have their typed fields", async () => {
      await until(() => agent.messages.length > 1);
      assert.deepEqual(new Set(agent.messages.map((text) => JSON.parse(text).typedFields)), new Set([true]));
    });

    it("keeps the problem of a mirror of admin-sync once disconnected, and calls nothing in sync", async () => {
      const R = "reflector.v1.k8s.emberstack.com/";
      const [home, free, taken] = [
        await lab.namespace("home"),
        await lab.namespace("free"),
        await lab.namespace("taken"),
      ];
      const annotations = {
        [`${R}reflection-allowed`]: "true",
        [`${R}reflection-auto-enabled`]: "true",
        [`${R}reflection-auto-namespaces`]: `${free},${taken}`,
      };
      const source = secret(`${home}/admin-sync`, { a: "b" }, { annotations });
      await lab.kube.apply([secret(`${taken}/admin-sync`, {}), source]);
      const { feed } = connect();
      await until(() =>
        feed.view?.status.findingsOn(refOf(source)).some(({ summary }) => /^1 of 2 mirrors/.test(summary)),
      );

      feed.stop();
      const text = explanationLines(feed.view, refOf(source)).join("\n");
      assert.match(text, /admin-sync exists and is not a mirror/);
      assert.doesNotMatch(text, /\bin[ -]sync/);
    });

    it("stops at a token that the cluster does not accept", async () => {
      const { feed } = connect({ kubeconfig: kubeconfigWith({ token: "expired" }) });
      await eventually(() => feed.health.state === "stopped");
      assert.match(feed.health.problem, /did not accept your credentials/);
    });

    describe("with an exec plugin", () => {
      function plugin(body) {
        const kubeconfig = kubeconfigWith({});
        const runs = `${kubeconfig}.runs`;
        const script = `require("fs").appendFileSync(${JSON.stringify(runs)}, "x"); ${body}`;
        const exec = {
          apiVersion: "client.authentication.k8s.io/v1",
          command: process.execPath,
          args: ["-e", script],
        };
        const config = parse(readFileSync(kubeconfig, "utf8"));
        config.users[0].user = { exec };
        writeFileSync(kubeconfig, stringify(config));
        return { kubeconfig, runs: () => readFileSync(runs, "utf8").length };
      }

      it("logs in once for the search, the port-forward and a resync", async () => {
        const status = { token: lab.kube.credentials.token, expirationTimestamp: "2100-01-01T00:00:00Z" };
        const { kubeconfig, runs } = plugin(`console.log(${JSON.stringify(JSON.stringify({ status }))})`);
        const { feed, requests } = connect({ kubeconfig });
        await waitForResyncAnswer(feed, await requests.resync({ type: "agent" }));
        assert.equal(runs(), 1);
      });

      it("does not run it again after it fails", async () => {
        const { kubeconfig, runs } = plugin('console.error("the browser was closed"); process.exit(1)');
        // As in the editor. In a terminal, the plugin's own words go straight to standard error.
        const { feed } = connect({ kubeconfig, supervisor: { allows: () => true } });
        await problem(feed, /Cannot log in to undrift-lab: the browser was closed/);
        await consistently(() => feed.health.state === "stopped" && runs() === 1, { during: 1500 });
      });
    });
  });

  describe("making requests", () => {
    it("resyncs an object as the user, and gets the agent's answer", async () => {
      const namespace = await lab.namespace();
      const object = refOf(await lab.kube.apply(secret(`${namespace}/db`, { a: "b" })));
      const person = await lab.person({ rules: [...READER, allow("patch", "secrets")] });
      const { feed, requests } = connect({ kubeconfig: person.kubeconfig });
      const mark = await lab.audit.mark();

      const answer = await waitForResyncAnswer(feed, await requests.resync({ type: "object", object }));
      assert.equal(answer.object.name, "db");
      assert.match(answer.message, /Re-read 1 object/);
      assert.deepEqual(
        (await mark.writes(person)).map(({ summary }) => summary),
        [`patch secrets ${namespace}/db`],
      );
    });

    it("creates the control ConfigMap, and does not let one namespace's resync narrow the next", async () => {
      await lab.kube.delete(`ConfigMap ${agent.namespace}/undrift-control`);
      const { feed, requests } = connect();
      const resync = async (target) =>
        (await waitForResyncAnswer(feed, await requests.resync(target))).message;
      assert.match(await resync({ type: "namespace", namespace: "default" }), /^default: .*Re-read/);
      assert.match(await resync({ type: "agent" }), /Relisted \d+ watchers/);
    });

    it("gets the answer from an agent that was down when it was asked", async () => {
      const { feed, requests } = connect();
      await agent.stop();
      const answer = waitForResyncAnswer(feed, await requests.resync({ type: "agent" }));
      await agent.start();
      assert.match((await answer).message, /Listed at start/);
    });

    it("pauses and resumes an object, a namespace and the agent", async () => {
      const namespace = await lab.namespace();
      const annotations = { "undrift.dev/rollout-paused": "true", team: "shop" };
      const settings = await lab.kube.apply(configMap(`${namespace}/settings`, {}, { annotations }));
      const { requests } = connect();
      const carriers = [
        [{ type: "object", object: refOf(settings) }, settings],
        [{ type: "namespace", namespace }, `Namespace ${namespace}`],
        [{ type: "agent" }, `ConfigMap ${agent.namespace}/undrift-control`],
      ];
      for (const [target, carrier] of carriers) {
        await requests.pause(target);
        assert.equal((await annotationsOf(carrier))["undrift.dev/paused"], "true");
      }
      await until(() => agent.status.agent.paused);

      for (const [target, carrier] of carriers) {
        await requests.resume(target);
        assert.equal((await annotationsOf(carrier))["undrift.dev/paused"], undefined);
      }
      await until(() => !agent.status.agent.paused);
      assert.deepEqual(await annotationsOf(settings), { team: "shop" });
    });

    it("restarts a workload as kubectl does, and retries with a new token each time", async () => {
      const web = refOf(await lab.kube.apply(deployment(`${await lab.namespace()}/web`)));
      const { requests } = connect();
      await requests.restart(web);
      const { annotations } = (await lab.kube.get(web)).spec.template.metadata;
      assert.deepEqual(Object.keys(annotations), ["kubectl.kubernetes.io/restartedAt"]);

      const retry = async () => requests.retry(web).then(() => annotationsOf(web));
      assert.notEqual(
        (await retry())["undrift.dev/rollout-retry"],
        (await retry())["undrift.dev/rollout-retry"],
      );
    });

    it("says why a request cannot be made", async () => {
      const object = refOf(await lab.kube.apply(configMap(`${await lab.namespace()}/settings`)));
      const why = (request) => request.then(assert.fail, (error) => describeFailure(error, "prod"));
      const { requests } = connect();
      assert.match(await why(requests.restart(object)), /has no pod template/);
      assert.match(await why(requests.retry({ ...object, name: "gone" })), /There is no ConfigMap .*gone/);
      assert.match(await why(requests.retry({ ...object, kind: "Nope" })), /has no kind Nope/);

      const reader = connect({ kubeconfig: (await lab.person({ rules: READER })).kubeconfig }).requests;
      assert.match(
        await why(reader.resync({ type: "object", object })),
        /permission in prod: patch on configmaps/,
      );
    });
  });
});
