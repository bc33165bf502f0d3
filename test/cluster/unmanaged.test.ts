import assert from "node:assert/strict";
import { allow, configMap, deployment, eventually, isReady, manifest, secret, until, useLab } from "../lab";
import { undrift } from "./ship/fixtures";

const AUTO = "reloader.stakater.com/auto";

describe("a forgotten annotation", function () {
  this.timeout(300_000);
  const lab = useLab();
  let agent;
  let shop: string;
  const cli = (...args) => undrift(lab.kubeconfig, ...args, `--agent-namespace=${agent.namespace}`);
  async function unmanaged(...args) {
    const { code, stdout, stderr } = await cli("status", "--unmanaged", "-n", shop, "-o", "json", ...args);
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout).unmanaged;
  }
  const podsOf = (app) => lab.kube.list("Pod", { namespace: shop, labels: `app=${app}` });

  before(async () => {
    shop = await lab.namespace("shop");
    agent = await lab.startAgent();
    const settings = await lab.kube.apply(configMap(`${shop}/settings`, { color: "red" }));
    const login = await lab.kube.apply(secret(`${shop}/login`, { password: "a-secret-value" }));
    const mounts = [settings, login];
    const containers = [{ name: "app", image: "app", envFrom: [{ configMapRef: { name: "settings" } }] }];
    await lab.kube.apply([
      deployment(`${shop}/forgotten`, { mounts }),
      deployment(`${shop}/managed`, { mounts, annotations: { [AUTO]: "true" } }),
      deployment(`${shop}/secrets-only`, {
        mounts,
        annotations: { "secret.reloader.stakater.com/auto": "true" },
      }),
      deployment(`${shop}/unrelated`, { mounts: [login] }),
    ]);
    await eventually(() => lab.kube.apply(manifest("v1", "Pod", `${shop}/bare`, { spec: { containers } })));
    const pods = await until(async () => {
      const all = await lab.kube.list("Pod", { namespace: shop });
      return all.length === 5 && all.every(isReady) && all;
    });
    await agent.finding(`Deployment ${shop}/managed`, { state: "in-sync" });
    assert.deepEqual(await unmanaged(), []);

    // Times are in whole seconds.
    const newest = Math.max(
      ...pods.map(({ status }) => Date.parse(status.containerStatuses[0].state.running.startedAt)),
    );
    await until(() => Date.now() >= newest + 1000);
    await lab.kube.patch(settings, { data: { color: "blue" } });
    await agent.finding(`Deployment ${shop}/managed`, { state: "in-sync", lastAction: Boolean });
  });

  it("is listed with its old pods and its fix, at no cost to the agent", async () => {
    const mark = await lab.audit.quiet(agent);
    const found = await unmanaged();
    const [pod] = await podsOf("forgotten");
    assert.deepEqual(
      found
        .map(({ object, sources, fix }) => [object.name, sources.map(({ source }) => source.name), fix])
        .sort(),
      [
        ["bare", ["settings"], undefined],
        ["forgotten", ["settings"], { key: AUTO, value: "true" }],
        ["secrets-only", ["settings"], undefined],
      ],
    );
    assert.deepEqual(found.find(({ fix }) => fix).pods, [pod.metadata.name]);
    assert.deepEqual(await mark.requests(agent, { resource: /^(pods|replicasets)$/, verb: "list" }), []);

    const { code, stdout } = await cli("status", "--unmanaged", "deploy", "-n", shop, "--fail-on=problem");
    assert.equal(code, 1);
    assert.match(
      stdout,
      new RegExp(`^Deployment ${shop}/forgotten +1 +ConfigMap settings .* it has no reload annotation$`, "m"),
    );
    assert.match(stdout, /secrets-only .*has no auto for ConfigMaps/);
  });

  it("is explained from the source, the workload and the pod", async () => {
    const explain = async (...target) => {
      const { code, stdout, stderr } = await cli("explain", ...target, "-n", shop);
      assert.equal(code, 0, stderr);
      return stdout;
    };
    const [pod] = await podsOf("forgotten");
    const ofSource = await explain("cm/settings");
    for (const user of ["Deployment \\S+/forgotten", "Deployment \\S+/managed", "Pod \\S+/bare"])
      assert.match(ofSource, new RegExp(user));
    assert.doesNotMatch(ofSource, /unrelated/);
    assert.match(ofSource, /\/forgotten\n +Link: the pods use it, and a change to it restarts nothing/);
    assert.match(await explain("deploy/unrelated"), /Comes from\n {2}\[live\] Secret \S+\/login/);
    const ofPod = await explain("pod", pod.metadata.name);
    assert.match(ofPod, /Comes from\n.*Deployment \S+\/forgotten\n[\s\S]*ConfigMap \S+\/settings/);
    assert.ok(!ofPod.includes("a-secret-value"));
  });

  it("says what the user may not read, and never passes that off as nothing found", async () => {
    const forward = {
      rules: [...allow("list", "pods"), ...allow("get create", "pods/portforward")],
      namespaces: [agent.namespace],
    };
    const person = await lab.person(forward);
    const run = () =>
      undrift(person.kubeconfig, "status", "--unmanaged", "-n", shop, `--agent-namespace=${agent.namespace}`);
    const refused = await run();
    assert.deepEqual([refused.code, refused.stdout], [1, ""]);
    assert.match(refused.stderr, /^You may not list pods in /);

    await person.grant({
      rules: [...forward.rules, ...allow("list", "configmaps replicasets.apps deployments.apps")],
      namespaces: [agent.namespace, shop],
    });
    const partial = await run();
    assert.match(partial.stdout, /forgotten/);
    assert.match(partial.stderr, /^You may not list .*Secret.* so some workloads may be missing/);
  });

  it("is no longer listed once the workload has been restarted", async () => {
    await cli("restart", "deploy/forgotten", "-n", shop);
    await eventually(async () => assert.deepEqual(await unmanaged("deploy/forgotten"), []));
  });
});
