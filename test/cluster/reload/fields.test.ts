import assert from "node:assert/strict";
import { withDerivedFields } from "../../../shared/protocol/legacy-adapter";
import { configMap, deployment, secret, useLab } from "../../lab";
import { AUTO, RELOAD_ONLY, sceneIn } from "./scene";

const names = (refs) => refs?.map(({ name }) => name);

describe("reload: the fields of a finding", () => {
  const lab = useLab();
  let agent;

  before(async () => {
    agent = await lab.startAgent({ flags: RELOAD_ONLY });
  });

  it("name every changed source until the pods have it, and then the restart, also after a crash", async () => {
    const scene = await sceneIn(lab, agent);
    const all = ["a", "admin-sync", "b", "c", "d", "unchanged"];
    const changed = all.slice(0, -1);
    const sources = all.map((name) => configMap(`${scene.ns}/${name}`, { level: "info" }));
    const annotations = { ...AUTO, "undrift.dev/paused": "true" };
    const workload = deployment(`${scene.ns}/web`, { annotations, mounts: sources });
    await lab.kube.apply(sources);
    await scene.watched(workload);
    const idle = await scene.watching(workload);
    assert.deepEqual([idle.changedSources, idle.lastAction], [undefined, undefined]);

    for (const source of sources.slice(0, -1)) await scene.edit(source);
    const held = await agent.finding(workload, { reason: "Paused", message: /and 2 more/ });
    assert.deepEqual(
      held.changedSources,
      changed.map((name) => ({ apiVersion: "v1", kind: "ConfigMap", namespace: scene.ns, name })),
    );

    const release = lab.node.keepUnready(
      ({ metadata, spec }) => metadata.namespace === scene.ns && spec.containers[0].env,
    );
    const resumedAt = Date.now();
    await lab.kube.annotate(workload, { "undrift.dev/paused": null });
    assert.deepEqual(names((await agent.finding(workload, { reason: "Reloading" })).changedSources), changed);
    release();
    await scene.restarted(workload);
    const { changedSources, lastAction } = await scene.watching(workload);
    assert.deepEqual(
      [changedSources, lastAction.action, names(lastAction.sources)],
      [undefined, "reloaded", changed],
    );
    assert.ok(resumedAt <= Date.parse(lastAction.at) && Date.parse(lastAction.at) <= Date.now());

    await lab.audit.quiet(agent);
    await agent.kill();
    const mark = await lab.audit.mark();
    await agent.start();
    assert.deepEqual((await scene.watching(workload)).lastAction, lastAction);
    assert.deepEqual(await mark.writes(agent), []);
  });

  it("say what a change to each source does, and that is what happens", async () => {
    const scene = await sceneIn(lab, agent);
    const used = secret(`${scene.ns}/used`, { crt: "1", other: "1" });
    const ignored = configMap(
      `${scene.ns}/ignored`,
      {},
      { annotations: { "reloader.stakater.com/ignore": "true" } },
    );
    const workload = deployment(`${scene.ns}/web`, {
      annotations: {
        ...AUTO,
        "undrift.dev/reload-used-keys-only": "true",
        "configmap.reloader.stakater.com/reload": "missing",
      },
      mounts: [ignored],
      container: { env: [{ name: "CRT", valueFrom: { secretKeyRef: { name: "used", key: "crt" } } }] },
    });
    await lab.kube.apply([used, ignored]);
    await scene.watched(workload);
    const { effects, details, ...finding } = await agent.finding(workload, {
      reason: "Watching",
      details: (lines) => lines.filter((line) => line.includes("not found")).length === 1,
    });
    assert.deepEqual(
      effects.map(({ source, restarts, keys }) => [source.name, restarts, keys]),
      [
        ["ignored", false, undefined],
        ["missing", false, undefined],
        ["used", true, ["crt"]],
      ],
    );
    assert.deepEqual(details, [
      "ConfigMap ignored: a change restarts nothing, because it has reloader.stakater.com/ignore",
      "ConfigMap missing (not found): a change restarts it, because configmap.reloader.stakater.com/reload names it",
      "Secret used: a change restarts it, because the pods use it and auto is true; only these keys count: crt",
    ]);
    assert.deepEqual(effects, withDerivedFields({ ...finding, details }).effects);

    await scene.edit(ignored);
    await scene.skipped(workload, "SourceIgnored");
    await lab.kube.apply(configMap(`${scene.ns}/missing`, { level: "info" }));
    await scene.skipped(workload, "Created");
    await scene.edit(used, { other: "2" });
    await scene.skipped(workload, "UnusedKeys");
    await scene.edit(used, { crt: "2" });
    await scene.restarted(workload, 1);
  });
});
