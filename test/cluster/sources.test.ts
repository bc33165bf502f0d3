import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { ClusterSession } from "../../extension/connection/session";
import { Cluster } from "../../shared/client/cluster/cluster";
import { explainAbsence } from "../../shared/client/status/absence";
import { displayFinding } from "../../shared/client/status/display";
import { noticesFor } from "../../shared/client/status/notices";
import { waitForResyncAnswer } from "../../shared/client/stream/resync-answer";
import {
  allow,
  configMap,
  deployment,
  eventually,
  isRolledOut,
  PROJECT_ROOT,
  refOf,
  secret,
  until,
  useLab,
  WITH_EVENTS,
} from "../lab";

const REFLECTOR = "reflector.v1.k8s.emberstack.com";
const AUTO = { "reloader.stakater.com/auto": "true" };
const CLI = join(PROJECT_ROOT, "dist/cli.js");

describe("other sources of status", function () {
  this.timeout(120_000);
  const lab = useLab();

  function open(kubeconfig, agentNamespace, namespaces = []) {
    const agentProgram = join(PROJECT_ROOT, "dist/agent.js");
    const session = new ClusterSession(new Cluster({ kubeconfig }), agentNamespace, {
      namespaces,
      agentProgram,
    });
    lab.defer(() => session.close());
    return session;
  }
  const undrift = (KUBECONFIG, ...args) =>
    new Promise((resolve) => {
      execFile(process.execPath, [CLI, ...args], { env: { KUBECONFIG } }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  const shownOn = ({ feed: { view } }, object) =>
    view.status.findingsOn(refOf(object)).map((finding) => {
      const { state, summary } = displayFinding(finding, view);
      return `${state} ${finding.reason}: ${summary}`;
    });
  const shows = (session, object, pattern) =>
    eventually(() => assert.match(shownOn(session, object).join("\n"), pattern));
  function editKubeconfig(path, edit) {
    const config = parse(readFileSync(path, "utf8"));
    edit(config);
    writeFileSync(path, stringify(config));
  }
  const mirrorOf = (source) => ({ annotations: { [`${REFLECTOR}/reflects`]: source } });

  describe("a cluster with no agent", () => {
    const READ = "get list watch";
    const WORKLOADS = allow(READ, "configmaps pods deployments.apps");
    let home;
    let away;
    let web;

    before(async () => {
      [home, away] = [await lab.namespace("home"), await lab.namespace("away")];
      const annotations = {
        [`${REFLECTOR}/reflection-allowed`]: "true",
        [`${REFLECTOR}/reflection-auto-enabled`]: "true",
        [`${REFLECTOR}/reflection-auto-namespaces`]: away,
      };
      await lab.kube.apply(secret(`${home}/db`, { password: "new" }, { annotations }));
      await lab.kube.apply(secret(`${home}/tls`, { key: "new" }, { annotations }));
      await lab.kube.apply(secret(`${away}/db`, { password: "old" }, mirrorOf(`${home}/db`)));
      const container = {
        image: "ghcr.io/stakater/reloader:v1",
        args: ["--auto-annotation=example.com/auto"],
      };
      await lab.kube.apply(deployment(`${home}/reloader`, { container }));

      const settings = await lab.kube.apply(configMap(`${away}/settings`, { mode: "old" }));
      web = deployment(`${away}/web`, { annotations: { "example.com/auto": "true" }, mounts: [settings] });
      await lab.kube.apply(web);
      await eventually(async () => isRolledOut(await lab.kube.get(web)));
      // The cluster's times are in whole seconds.
      const rolledOutAt = Math.floor(Date.now() / 1000);
      await until(() => Math.floor(Date.now() / 1000) > rolledOutAt);
      await lab.kube.patch(settings, { data: { mode: "new" } });
    });

    it("shows on request what Reflector and Reloader have missed, with one login and no write", async () => {
      const person = await lab.person({
        rules: [WORKLOADS, allow(READ, "secrets")],
        namespaces: [home, away],
      });
      const runs = `${person.kubeconfig}.runs`;
      const status = { token: person.credentials.token, expirationTimestamp: "2100-01-01T00:00:00Z" };
      const script = `fs.appendFileSync(${JSON.stringify(runs)}, "x"); console.log('${JSON.stringify({ status })}')`;
      const exec = {
        apiVersion: "client.authentication.k8s.io/v1",
        command: process.execPath,
        args: ["-e", script],
      };
      editKubeconfig(person.kubeconfig, (config) => Object.assign(config.users[0], { user: { exec } }));
      const mark = await lab.audit.mark();

      const session = open(person.kubeconfig, home, [home, away]);
      await eventually(() => assert.equal(session.feed.health.cause, "no-agent"));
      assert.deepEqual(await mark.requests(person, { resource: "secrets" }), []);
      session.observe();

      await shows(session, secret(`${away}/db`), /^drifted DryRun: mirror is stale$/);
      await shows(session, secret(`${away}/tls`), /^drifted DryRun: mirror is missing$/);
      await shows(session, web, /^drifted PodsPredateConfig: pods are older than ConfigMap settings$/);
      await shows(session, deployment(`${home}/reloader`), /^inactive PredecessorRuns/);
      await eventually(() =>
        assert.match(
          noticesFor(session.feed.view.status.agent).join(" "),
          /no record of earlier.*may not read .*statefulsets/,
        ),
      );

      const resync = async (target) =>
        waitForResyncAnswer(session.feed, await session.requests.resync(target));
      assert.equal((await resync({ type: "object", object: refOf(web) })).outcome, "drifted");
      assert.match((await resync({ type: "agent" })).message, /Relisted \d+ watchers; wrote nothing/);
      await assert.rejects(session.requests.pause({ type: "agent" }), /only observes/);

      for (const pod of await lab.kube.list("Pod", { namespace: away })) await lab.kube.delete(pod);
      await shows(session, web, /^in-sync Watching/);
      const written = new Set((await mark.writes(person)).map(({ resource }) => resource));
      assert.deepEqual([[...written], readFileSync(runs, "utf8")], [["selfsubjectaccessreviews"], "x"]);
    });

    it("works out the namespaces and kinds for the CLI, and says what it cannot know", async () => {
      const person = await lab.person({ rules: WORKLOADS, namespaces: [away] });
      const lost = await undrift(person.kubeconfig, "status", "--observe");
      assert.match(lost.stderr, /neither ConfigMaps nor Secrets in default.*Name the namespaces/);

      editKubeconfig(person.kubeconfig, (config) =>
        Object.assign(config.contexts[0].context, { namespace: away }),
      );
      const { code, stdout } = await undrift(person.kubeconfig, "status", "--observe");
      assert.equal(code, 0);
      assert.match(
        stdout,
        new RegExp(`0 problems[^]*sees only ${away}[^]*may not read .*secrets[^]*no record of earlier`),
      );
      assert.doesNotMatch(stdout, /forbidden/);
    });

    it("ends the local agent when its parent is killed", async () => {
      const cli = spawn(process.execPath, [CLI, "status", "--observe", "--watch"], {
        env: { KUBECONFIG: lab.kubeconfig },
      });
      lab.defer(() => cli.kill());
      assert.match(String(await once(cli.stdout, "data")), /mirror is stale/);
      const running = (column) =>
        execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat="], { encoding: "utf8" })
          .split("\n")
          .map((line) => line.trim().split(/\s+/))
          .filter((row) => !row[2]?.startsWith("Z") && column(row));
      const [[child]] = running(([, parent]) => parent === String(cli.pid));
      cli.kill("SIGKILL");
      await until(() => running(([pid]) => pid === child).length === 0);
    });
  });

  it("tells a user with rights in one namespace its problems, and nothing of others", async () => {
    const [shop, vault] = [await lab.namespace("shop"), await lab.namespace("vault")];
    const agent = await lab.startAgent({ flags: WITH_EVENTS });
    const person = await lab.person({
      rules: [allow("list watch", "events"), allow("patch", "secrets")],
      namespaces: [shop],
    });
    editKubeconfig(person.kubeconfig, (config) =>
      Object.assign(config.contexts[0].context, { namespace: shop }),
    );
    const cli = (...args) => undrift(person.kubeconfig, ...args, `--agent-namespace=${agent.namespace}`);
    const events = () => lab.kube.list("Event", { namespace: shop, labels: "undrift.dev/bulletin" });
    const session = open(person.kubeconfig, agent.namespace);

    const mirror = await lab.kube.apply(secret(`${shop}/db`, {}, mirrorOf(`${vault}/db`)));
    await shows(session, mirror, /^blocked MirrorNotUpdated: .* · from an Event$/);
    assert.match(
      (await cli("status")).stdout,
      /1 problem reported.*Events expire.*blocked +reflect +Secret shop-/s,
    );

    // Neither that the source has come to exist, nor a restart, is news.
    const source = await lab.kube.apply(secret(`${vault}/db`, { password: "hunter2" }));
    await agent.finding(mirror, { reason: "NotAllowed" });
    const [first] = await events();
    await lab.kube.delete(first);
    await agent.restart();
    await lab.audit.quiet(agent, { during: 1000 });
    assert.deepEqual(await events(), []);
    assert.match((await cli("explain", "secret/db")).stderr, /does not mean that it is current/);

    const answer = await cli("resync", "secret/db", "-n", shop, "--wait");
    assert.deepEqual(
      [answer.code, answer.stdout],
      [1, `Resynced in undrift-lab. Secret ${shop}/db: mirror is not kept current.\n`],
    );
    assert.match((await cli("status")).stdout, /1 problem reported/);
    assert.doesNotMatch(JSON.stringify([first, await events()]), /vault|hunter2|NotAllowed|SourceMissing/);

    await lab.kube.annotate(source, { [`${REFLECTOR}/reflection-allowed`]: "true" });
    await eventually(() => assert.deepEqual(shownOn(session, mirror), []));
    assert.equal(
      explainAbsence(refOf(mirror), ["reflect"], session.feed.view).summary,
      "No recent problem reported",
    );
    assert.deepEqual((await events()).map(({ reason }) => reason).sort(), [
      "MirrorNotUpdated",
      "ProblemEnded",
    ]);
  });

  it("shows two agents as one, and sends each request where it belongs", async () => {
    const [east, west] = [await lab.namespace("east"), await lab.namespace("west")];
    const workloads = [];
    for (const namespace of [east, west]) {
      const mounts = [await lab.kube.apply(configMap(`${namespace}/settings`))];
      workloads.push(
        await lab.kube.apply(deployment(`${namespace}/web`, { annotations: AUTO, mounts, replicas: 0 })),
      );
    }
    const [one, two] = await Promise.all(
      [east, west].map((scope) => lab.startAgent({ flags: [`--namespaces=${scope}`] })),
    );
    const homes = `${one.namespace},${two.namespace}`;
    const session = open(lab.kubeconfig, homes);
    for (const workload of workloads) await shows(session, workload, /^in-sync/);

    const cli = (...args) => undrift(lab.kubeconfig, ...args, `--agent-namespace=${homes}`);
    await cli("resync", "-n", west);
    await until(() => two.status.resyncs.length === 1);
    assert.equal(await lab.kube.find(`ConfigMap ${one.namespace}/undrift-control`), null);
    assert.equal((await cli("resync", "--wait")).stdout.match(/Relisted/g).length, 2);
    await session.requests.pause({ type: "agent" });
    await until(() => session.feed.view.status.agent.paused);

    await two.kill();
    await shows(session, workloads[1], new RegExp(`^unconfirmed .* agent in ${two.namespace} out of reach`));
    await shows(session, workloads[0], /^in-sync/);
    assert.match(
      (await cli("status")).stdout,
      /is out of reach, so its findings are missing.*in-sync +reload +Deployment east-/s,
    );
  });
});
