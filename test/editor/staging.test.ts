import assert from "node:assert/strict";
import { click, lens, lensesOf, open, run, useEditor } from "./editor";
import { configMap, deployment, eventually, lab } from "./lab";

describe("a staged change", function () {
  this.timeout(180_000);
  const user = useEditor();

  it("is offered for a source with many dependents, shows its progress, and is promoted from the lens", async () => {
    const namespace = await lab.namespace("staged");
    const settings = await lab.kube.apply(configMap(`${namespace}/settings`, { level: "1" }));
    const options = { annotations: { "reloader.stakater.com/auto": "true" }, mounts: [settings] };
    const workloads = [1, 2, 3, 4, 5].map((n) => deployment(`${namespace}/web-${n}`, options));
    await lab.kube.apply(workloads);
    const restarted = async () => {
      const live = await Promise.all(workloads.map((workload) => lab.kube.get(workload)));
      return live.filter(({ metadata }) => metadata.annotations["undrift.dev/reloaded"]).length;
    };

    const text = `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: ${namespace}\n`;
    const document = await open("staged.yaml", text);
    await click(await lens(document, /Try changes on one workload first/));
    assert.match(document.getText(), /annotations:\n {4}undrift.dev\/reload-canary: "1"/);
    await document.save();
    await lab.kube.annotate(settings, { "undrift.dev/reload-canary": "1", "undrift.dev/reload-soak": "1h" });
    await lens(document, /staged: 1 of 5 workloads first/);
    assert.ok(!(await lensesOf(document)).some(({ title }) => title.includes("Try changes")));

    await lab.kube.patch(settings, { data: { level: "2" } });
    await lens(document, /soaking on 1 canary of 5 · the rest in (60|59) min/);
    assert.equal(await restarted(), 1);
    await click(await lens(document, /^Promote$/));
    await user.saw(/Promote the change to ConfigMap \S+ in undrift-lab\?.*Promoted .* releases 4 workloads/s);
    await eventually(async () => assert.equal(await restarted(), 5));

    await run("workbench.action.closeAllEditors");
    await lab.kube.delete(`Namespace ${namespace}`);
  });
});
