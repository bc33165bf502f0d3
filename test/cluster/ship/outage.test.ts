import assert from "node:assert/strict";
import { eventually, manifest, secret, until, useLab } from "../../lab";
import { fileOf } from "../../lab/tools";
import { RESTRICTED, undrift } from "./fixtures";

describe("an agent that does not start", function () {
  this.timeout(10 * 60_000);
  const lab = useLab();

  async function installation() {
    const namespace = await lab.namespace("undrift", RESTRICTED);
    const flag = `--agent-namespace=${namespace}`;
    lab.defer(() => undrift(lab.kubeconfig, "uninstall", "--yes", flag));
    const install = (values, ...flags) =>
      undrift(lab.kubeconfig, "install", "--yes", `--values=${fileOf(values)}`, flag, ...flags);
    const viewerSees = async (pattern) => {
      const { rules } = await lab.kube.get(`Role ${namespace}/undrift-viewer`);
      const { kubeconfig } = await lab.person({ rules, namespaces: [namespace] });
      await eventually(
        async () => assert.match((await undrift(kubeconfig, "status", flag)).stderr, pattern),
        {
          timeout: 120_000,
        },
      );
    };
    return { namespace, install, viewerSees };
  }

  it("ends an install with the waiting reason, and the install succeeds once the pod runs", async () => {
    const { namespace, install, viewerSees } = await installation();
    const letStart = lab.node.keepPending({ namespace });
    const cause =
      /is Pending\. The container undrift waits \(ImagePullBackOff\): Back-off pulling image\.\n$/;
    const failed = await install({});
    assert.deepEqual([failed.code, failed.stdout], [1, ""]);
    assert.match(failed.stderr, /Waiting for the agent: .*\n.*were applied, but the agent is not ready: /);
    assert.match(failed.stderr, cause);
    await viewerSees(cause);
    assert.equal(JSON.parse((await install({}, "--no-wait", "--format=json")).stdout).confirmed, false);

    letStart();
    assert.match((await install({})).stdout, /The agent is ready\./);
    assert.equal((await lab.kube.get(`Deployment ${namespace}/undrift`)).status.readyReplicas, 1);
  });

  it("names the ReplicaSet's refusal, the scheduler's, and a scale of 0", async () => {
    const { namespace, install, viewerSees } = await installation();
    const refusal = /cannot create a pod: pods .* violates PodSecurity "restricted/;
    assert.match((await install({ podSecurityContext: { runAsUser: 0 } })).stderr, refusal);
    await viewerSees(refusal);

    const { code } = await install({ nodeSelector: { pool: "none" } }, "--timeout=1s");
    assert.equal(code, 1);
    await viewerSees(/is Pending\. 0\/1 nodes are available: .*selector/);

    await lab.kube.patch(`Deployment ${namespace}/undrift`, { spec: { replicas: 0 } });
    await viewerSees(/is scaled to 0\. Run kubectl/);
  });

  it("gives the exit code of a container that keeps crashing", async () => {
    const { namespace, install, viewerSees } = await installation();
    await install({});
    lab.node.failAfterReady({ namespace }, 0);
    await viewerSees(/is not running: its pod \S+ is not ready\. The container undrift exited with code 1\./);
  });

  it("is not installed without the Secrets and ConfigMaps that its values name", async () => {
    const { namespace, install } = await installation();
    const values = {
      env: [
        { name: "A", valueFrom: { secretKeyRef: { name: "alerts", key: "url" } } },
        { name: "B", valueFrom: { secretKeyRef: { name: "spare", key: "url", optional: true } } },
      ],
      envFrom: [{ configMapRef: { name: "settings" } }],
      extraVolumes: [{ name: "own", secret: { secretName: "profiles" } }],
      extraVolumeMounts: [{ name: "own", mountPath: "/etc/own" }],
      args: ["--rollout-profiles=/etc/own/profiles.yaml"],
    };
    const { code, stderr } = await install(values);
    assert.equal(code, 1);
    assert.deepEqual(stderr.replaceAll(`${namespace}/`, "").match(/\w+ \S+(?= does not exist)/g), [
      "Secret alerts",
      "ConfigMap settings",
      "Secret profiles",
    ]);
    assert.equal(await lab.kube.find(`Deployment ${namespace}/undrift`), null);

    await lab.kube.apply([
      ...["alerts", "profiles"].map((name) => secret(`${namespace}/${name}`)),
      manifest("v1", "ConfigMap", `${namespace}/settings`),
    ]);
    assert.equal((await install(values)).code, 0);
  });

  it("gets no fixed user from an install on OpenShift", async () => {
    const { namespace, install } = await installation();
    await lab.installCrd({
      apiVersion: "security.openshift.io/v1",
      kind: "SecurityContextConstraints",
      plural: "securitycontextconstraints",
    });
    await until(async () =>
      (await lab.kube.request("GET", "/apis")).groups.some(({ name }) => /openshift/.test(name)),
    );
    assert.equal((await install({})).code, 0);
    const { spec } = await lab.kube.get(`Deployment ${namespace}/undrift`);
    assert.deepEqual(Object.keys(spec.template.spec.securityContext), ["runAsNonRoot", "seccompProfile"]);
  });
});
