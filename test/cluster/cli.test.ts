import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import {
  dataOf,
  deployment,
  encoded,
  eventually,
  manifest,
  natsCluster,
  PROJECT_ROOT,
  secret,
  until,
  useLab,
} from "../lab";

const REFLECTOR = "reflector.v1.k8s.emberstack.com";

describe("the CLI", function () {
  this.timeout(120_000);
  const lab = useLab();
  let agent;
  let home: string;
  let away: string;
  let source;

  before(async () => {
    [home, away] = [await lab.namespace("home"), await lab.namespace("away")];
    const annotations = {
      [`${REFLECTOR}/reflection-allowed`]: "true",
      [`${REFLECTOR}/reflection-allowed-namespaces`]: away,
      [`${REFLECTOR}/reflection-auto-enabled`]: "true",
    };
    source = await lab.kube.apply(secret(`${home}/db`, { password: "first" }, { annotations }));
    agent = await lab.startAgent();
    await agent.finding(source, { state: "in-sync" });
  });

  /** The built program, with nothing in its environment that leads to another cluster. */
  function run(...args) {
    const options = { env: { KUBECONFIG: lab.kubeconfig } };
    return new Promise((resolve) => {
      execFile(
        process.execPath,
        [join(PROJECT_ROOT, "dist/cli.js"), ...args],
        options,
        (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  }
  const undrift = (...args) => run(...args, `--agent-namespace=${agent.namespace}`);
  async function json(...args) {
    const { code, stdout, stderr } = await undrift(...args, "--format=json");
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  }

  it("reports status, an explanation and rates through the port-forward", async () => {
    const { findings } = await json("status");
    const copies = findings
      .filter(({ object }) => object.name === "db")
      .map(({ object }) => object.namespace);
    assert.deepEqual(copies.sort(), [away, home]);
    assert.match((await undrift("status")).stdout, new RegExp(`^in-sync +reflect +Secret ${home}/db`, "m"));

    const { stdout } = await undrift("explain", "SECRET/db", "-n", home);
    assert.match(stdout, new RegExp(`Depending on it\\n  \\[in-sync\\] Secret ${away}/db`));

    const { requests } = await json("rates");
    assert.ok(
      requests.some(({ verb, resource, total }) => verb === "watch" && resource === "secrets" && total > 0),
    );
  });

  it("explains the whole chain, from a Certificate to the pods", async () => {
    const namespace = await lab.namespace("certs");
    await lab.installCrd({ apiVersion: "cert-manager.io/v1", kind: "Certificate", plural: "certificates" });
    const certificate = (name) =>
      manifest("cert-manager.io/v1", "Certificate", `${namespace}/${name}`, { spec: { secretName: name } });
    const issued = (name, more = {}) =>
      secret(
        `${namespace}/${name}`,
        { crt: "x" },
        { annotations: { "cert-manager.io/certificate-name": name, ...more } },
      );
    const [site, shared] = [
      issued("site"),
      issued("shared", { [`${REFLECTOR}/reflection-allowed`]: "true" }),
    ];
    const web = deployment(`${namespace}/web`, {
      annotations: { "reloader.stakater.com/auto": "true" },
      mounts: [site],
    });
    await lab.kube.apply([certificate("site"), certificate("shared"), site, shared, web]);
    await agent.finding(web, { state: "in-sync" });
    await agent.finding(shared);
    await until(async () => (await lab.kube.list("Pod", { namespace })).length);

    const explained = async (...args) => (await undrift("explain", ...args)).stdout;
    assert.match(await explained("deployment/web"), /Comes from.*Certificate \S+\/site.*Pod \S+\/web-/s);
    assert.match(
      await explained("certificate/site", "-n", namespace),
      /Secret \S+\/site.*Deployment \S+\/web.*Pod \S+\/web-/s,
    );
    assert.match(await explained("certificate/shared"), /Depending on it\n.*Secret \S+\/shared/);
    assert.match(await explained("certificate/site"), new RegExp(`^Certificate ${namespace}/site `));
    assert.match((await undrift("explain", "certificate/none", "-n", namespace)).stderr, /Nothing is known/);

    const direct = await run("explain", "deployment/web", `--agent=${agent.statusUrl}`);
    assert.match(direct.stdout, /Secret \S+\/site/);
    assert.doesNotMatch(direct.stdout, /Certificate|Pod /);
    await lab.kube.delete(web);
    await lab.kube.delete(shared);
  });

  it("resyncs an object, a namespace and all watchers, and prints the answer", async () => {
    const answer = await json("resync", "secret/db", "-n", home, "--wait");
    assert.equal(answer.outcome, "in-sync");
    assert.equal(
      (await lab.kube.get(source)).metadata.annotations["undrift.dev/resync-requested-at"],
      answer.token,
    );
    assert.match((await undrift("resync", "-n", home, "--wait")).stdout, /^Resynced in undrift-lab\. home-/);

    // With an address, the agent's namespace comes from the agent itself.
    assert.match(
      (await run("resync", "--wait", `--agent=${agent.statusUrl}`)).stdout,
      /Relisted \d+ watchers/,
    );
  });

  it("does not wait unless it is asked to, and says at once that nothing watches the target", async () => {
    await lab.kube.apply(manifest("v1", "ServiceAccount", `${home}/unwatched`));
    const target = ["serviceaccount/unwatched", "-n", home];
    assert.deepEqual(Object.keys(await json("resync", ...target)), ["context", "target", "token"]);
    const { code, stderr } = await undrift("resync", ...target, "--wait");
    assert.equal(code, 1);
    assert.match(
      stderr,
      /^Nothing was resynced\. No agent in undrift-lab watches ServiceAccount \S+unwatched/,
    );
  });

  it("pauses the agent, and lists what is waiting as it resumes", async () => {
    assert.equal((await undrift("pause")).stdout, "Paused the whole agent in undrift-lab.\n");
    await until(() => agent.status.agent.paused);
    await lab.kube.patch(source, { data: encoded({ password: "second" }) });
    await until(() => agent.findingsOn(`Secret ${away}/db`).some(({ state }) => state !== "in-sync"));

    const { waiting } = await json("resume");
    assert.ok(waiting.some(({ object }) => object.namespace === away));
    await eventually(async () => dataOf(await lab.kube.get(`Secret ${away}/db`)).password === "second");
  });

  it("pauses and resumes a custom resource with no agent to ask", async () => {
    const bus = await lab.kube.apply(natsCluster(`${home}/bus`, { size: 0 }));
    const target = ["natscluster/bus", "-n", home, `--agent-namespace=${away}`];
    const isPaused = async () =>
      "undrift.dev/paused" in ((await lab.kube.get(bus)).metadata.annotations ?? {});
    await run("pause", ...target);
    assert.equal(await isPaused(), true);
    assert.match((await run("resume", ...target)).stderr, /Cannot tell what is waiting/);
    assert.equal(await isPaused(), false);
  });

  const failures = [
    [["status", "--agent-namespace=default"], 1, /There is no Undrift agent/],
    [["status", "--context=nope"], 1, /no context named "nope"/],
    [["status", "--kubeconfig=no-such-file"], 1, /no kubeconfig at no-such-file/],
    [["resync", "gadget/a", "-n", "default"], 1, /no kind named "gadget"/],
    [["resync", "secret/nope", "-n", "default"], 1, /There is no Secret default\/nope/],
    [["resync", "-n", "nowhere"], 1, /There is no namespace nowhere in undrift-lab/],
    [
      ["pause", "--agent-namespace=nowhere"],
      1,
      /no Undrift agent in undrift-lab: the namespace nowhere does not/,
    ],
    [["accept", "configmap/any", "-n", "default"], 1, /is not a workload/],
    [["pause", "secret/db"], 2, /which namespace/],
  ];
  for (const [args, expected, message] of failures) {
    it(`exits ${expected} with one line for ${args.join(" ")}`, async () => {
      const { code, stdout, stderr } = await run(...args);
      assert.deepEqual([code, stdout, stderr.split("\n").length], [expected, "", 2]);
      assert.match(stderr, message);
    });
  }
});
