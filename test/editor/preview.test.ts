import assert from "node:assert/strict";
import * as vscode from "vscode";
import { stringify } from "yaml";
import { click, lens, lensesOf, open, replace, run, useEditor } from "./editor";
import { configMap, deployment, encoded, eventually, lab, secret } from "./lab";

const AUTO = { "reloader.stakater.com/auto": "true" };
const R = "reflector.v1.k8s.emberstack.com/";

function previewOnShow(pattern: RegExp) {
  return eventually(() => {
    const editor = vscode.window.visibleTextEditors.find(
      ({ document }) => document.uri.scheme === "undrift-preview",
    );
    assert.match(editor.document.getText(), pattern);
    return editor.document.getText();
  });
}

describe("the preview of a file", function () {
  this.timeout(180_000);
  useEditor();
  const made = [];
  const apply = async (...objects) => {
    made.push(...objects);
    await lab.kube.apply(objects);
  };
  afterEach(async () => {
    for (const object of made.splice(0)) await lab.kube.delete(object);
  });

  it("says that narrowing the allowed namespaces deletes mirrors, and the agent then does just that", async () => {
    const home = await lab.namespace("home");
    const all = [await lab.namespace("a"), await lab.namespace("b"), await lab.namespace("c")];
    const [kept, ...dropped] = all;
    const annotations = {
      [`${R}reflection-allowed`]: "true",
      [`${R}reflection-auto-enabled`]: "true",
      [`${R}reflection-allowed-namespaces`]: all.join(),
    };
    const source = secret(`${home}/login`, { password: "first-value" }, { annotations });
    await apply(source);
    const document = await open("narrowed.yaml", stringify(source, { lineWidth: 0 }));
    await run("workbench.action.keepEditor");
    await lens(document, /A change updates 3 mirrors/);

    await replace(document, all.join(), kept);
    await lens(document, /Applying this deletes 2 mirrors$/);
    const { before, after } = encoded({ before: "first-value", after: "second-value" });
    await replace(document, before, after);
    await click(await lens(document, /Applying this updates 1 mirror, deletes 2$/));
    assert.ok(document.isDirty);
    assert.doesNotMatch(JSON.stringify(await lensesOf(document)), /A change/);
    const text = await previewOnShow(
      /Mirrors deleted \(2\)[\s\S]*Mirrors updated \(1\)[\s\S]*data\.password/,
    );
    assert.deepEqual(text.match(/(?<=^ {2}Secret )[^/]+/gm), [...dropped, kept, home]);
    assert.doesNotMatch(text, new RegExp(`-value|${before}|${after}`));

    await lab.kube.apply(document.getText());
    await eventually(async () => {
      const mirrors = await Promise.all(
        all.map((namespace) => lab.kube.get(`Secret ${namespace}/login`).catch(() => undefined)),
      );
      assert.deepEqual(
        mirrors.map((mirror) => mirror?.data.password),
        [after, undefined, undefined],
      );
    });
    await previewOnShow(/Applying this changes nothing/);
    await lens(document, /A change updates 1 mirror/);
  });

  it("names a workload that will not restart, and follows the cluster and the text", async () => {
    const namespace = await lab.namespace("stale");
    const settings = configMap(`${namespace}/settings`, { level: "info" });
    const other = configMap(`${namespace}/other`, { size: "small" });
    const workload = (name, annotations?) =>
      deployment(`${namespace}/${name}`, { replicas: 0, annotations, mounts: [settings] });
    await apply(settings, other, workload("web", AUTO), workload("deaf"));
    const document = await open("stale.yaml", `${stringify(settings)}---\n${stringify(other)}`);
    await run("workbench.action.keepEditor");
    await lens(document, /A change restarts 1 workload/);

    await replace(document, "info", "debug");
    await lens(document, /Applying this restarts 1 workload, leaves 1 workload stale$/);
    await apply(workload("deaf", AUTO));
    await lens(document, /Applying this restarts 2 workloads$/);

    await replace(document, "debug", "5");
    assert.match((await lens(document, /Not previewed/)).tooltip, /data\.level must be text/);

    await replace(document, document.getText(), stringify(other));
    await lens(document, /Applying this restarts nothing, leaves 2 workloads stale$/);
    await run("undrift.preview");
    await previewOnShow(/\nDeleted \(1\)\n {2}ConfigMap \S+\/settings\n[\s\S]*only if your tool prunes/);
  });
});
