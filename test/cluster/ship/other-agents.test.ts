import assert from "node:assert/strict";
import { manifest, uniqueName, useLab } from "../../lab";
import { startInstalledAgent } from "../../lab/local-pod";
import { fileOf, runTool } from "../../lab/tools";
import { bundledChart, undrift } from "./fixtures";

describe("an installation with triggers", function () {
  this.timeout(15 * 60_000);
  const lab = useLab();

  const INSTALLERS = {
    async Helm(namespace, values) {
      const helm = (...args) => runTool("helm", [...args, "-n", namespace], lab.kubeconfig);
      await helm("install", "undrift", (await bundledChart()).chart, "-f", values);
      lab.defer(() => helm("uninstall", "undrift", "--no-hooks"));
    },
    async "undrift install"(namespace, values) {
      const run = (...args) => undrift(lab.kubeconfig, ...args, "--yes", `--agent-namespace=${namespace}`);
      const { code, stderr } = await run("install", `--values=${values}`);
      assert.equal(code, 0, stderr.slice(-2000));
      lab.defer(() => run("uninstall"));
    },
  };

  for (const [name, install] of Object.entries(INSTALLERS)) {
    it(`counts a broken Sensor in plain status, under ${name}`, async () => {
      const [namespace, shop] = [await lab.namespace("undrift"), await lab.namespace("shop")];
      const triggers = { enabled: true, namespace: uniqueName("sensors") };
      lab.defer(() => lab.kube.delete(`Namespace ${triggers.namespace}`));
      await install(namespace, fileOf({ namespaces: [shop], triggers }));
      const sensor = await lab.kube.apply(
        manifest("argoproj.io/v1alpha1", "Sensor", `${shop}/broken`, { spec: { triggers: "none" } }),
      );
      await startInstalledAgent(lab, namespace);
      await (await startInstalledAgent(lab, triggers.namespace)).finding(sensor, { state: "error" });

      // A viewer may read neither the install record nor the bindings, so only the pod can tell.
      const { rules } = await lab.kube.get(`Role ${namespace}/undrift-viewer`);
      const viewer = await lab.person({ rules, namespaces: [namespace, triggers.namespace] });
      const { stdout } = await undrift(viewer.kubeconfig, "status", `--agent-namespace=${namespace}`);
      assert.match(stdout, /\b1 problem\b/);
      assert.match(stdout, /broken/);
    });
  }
});
