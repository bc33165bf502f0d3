import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "../../../shared/util/version";
import { parseManifests, useLab } from "../../lab";
import { undrift } from "./fixtures";

const RECORDED = readFileSync(join(__dirname, "recorded/install-0.1.0.yaml"), "utf8");

describe("an installation that 0.1.0 made", () => {
  const lab = useLab();

  async function installRecorded() {
    const [namespace, shop] = [await lab.namespace("undrift"), await lab.namespace("shop")];
    const text = RECORDED.replaceAll("recorded-undrift", namespace).replaceAll("recorded-shop", shop);
    const [, record, ...objects] = parseManifests(text);
    await lab.kube.as("undrift-install").apply([record, ...objects]);
    const run = async (command) => {
      const flags = ["--yes", "--format=json", `--agent-namespace=${namespace}`];
      const { code, stdout, stderr } = await undrift(lab.kubeconfig, command, ...flags);
      assert.equal(code, 0, stderr.slice(-2000));
      return JSON.parse(stdout);
    };
    return { record, objects, run };
  }

  it("is upgraded with its stored values, and loses only its old bundle", async () => {
    const { record, objects, run } = await installRecorded();
    const { removed } = await run("install");

    const oldBundle = objects.filter(({ binaryData }) => binaryData);
    assert.deepEqual(
      removed.map(({ name }) => name),
      oldBundle.map(({ metadata }) => metadata.name),
    );
    for (const object of objects) {
      const version = (await lab.kube.find(object))?.metadata.labels["app.kubernetes.io/version"];
      assert.equal(version, oldBundle.includes(object) ? undefined : VERSION);
    }
    const { data } = await lab.kube.get(record);
    assert.deepEqual([data.version, data.values], [VERSION, record.data.values]);
    const before = objects.find(({ kind }) => kind === "Deployment");
    const [container] = (await lab.kube.get(before)).spec.template.spec.containers;
    assert.deepEqual(container.args, before.spec.template.spec.containers[0].args);
    assert.deepEqual(container.resources, {});
  });

  it("is uninstalled", async () => {
    const { record, objects, run } = await installRecorded();
    await run("uninstall");
    for (const object of [record, ...objects]) assert.equal(await lab.kube.find(object), null);
  });
});
