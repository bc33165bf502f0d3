import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  allow,
  configMap,
  deployment,
  eventually,
  isReady,
  natsCluster,
  PROJECT_ROOT,
  secret,
  statefulSet,
  temporaryDirectory,
  useLab,
} from "../../lab";
import { runProgram, runTool, toolPath } from "../../lab/tools";
import { AUTO } from "../reload/scene";
import { memory, OPT_IN, QUICK } from "../rollout/helpers";
import { diff, fileOfManifests } from "./undrift";

const REFLECTOR = "reflector.v1.k8s.emberstack.com";
const mirroredTo = (...namespaces) => ({
  [`${REFLECTOR}/reflection-allowed`]: "true",
  [`${REFLECTOR}/reflection-auto-enabled`]: "true",
  [`${REFLECTOR}/reflection-allowed-namespaces`]: namespaces.join(),
});

describe("undrift diff", function () {
  this.timeout(180_000);
  const lab = useLab();
  const diffOf = (manifests, ...args) => diff(lab.kubeconfig, "-f", fileOfManifests(manifests), ...args);

  it("sees no change in what kubectl has applied, and then the fields that kubectl would change", async () => {
    const ns = await lab.namespace();
    const config = configMap("settings", { script: `echo \${HOME} {{ .a }}`, old: "1" });
    const password = { ...secret("db"), stringData: { password: `first-\${secret}` } };
    const web = (container) => deployment("web", { replicas: 0, mounts: [config], container });
    const resources = { limits: { cpu: 0.5, memory: "1024Mi" } };
    const applied = [config, password, web({ resources, env: [{ name: "A", value: "1" }] })];
    await runTool("kubectl", ["apply", "-n", ns, "-f", fileOfManifests(applied)], lab.kubeconfig);
    const same = await diffOf(applied, "-n", ns);
    assert.deepEqual([same.code, same.preview.changes], [0, []]);

    const { code, stdout, preview } = await diffOf(
      [
        configMap("settings", { script: `echo \${USER} {{ .a }}` }),
        { ...password, stringData: { password: `second-\${secret}` } },
        web({ resources, image: "example.invalid/app:2", env: [{ name: "B", value: "1" }] }),
      ],
      "-n",
      ns,
    );
    assert.equal(code, 1);
    const app = "spec.template.spec.containers[app]";
    assert.deepEqual(
      preview.changes.map(({ fields }) => fields.map(({ field, change }) => `${change} ${field}`).sort()),
      [
        ["changed data.script", "removed data.old"],
        ["changed data.password"],
        [`added ${app}.env[B]`, `changed ${app}.image`, `removed ${app}.env[A]`],
      ],
    );
    assert.deepEqual([preview.changes[2].rollsOut, preview.effects], [true, []]);
    assert.doesNotMatch(stdout, /first-|second-|Zmlyc3Qt|c2Vjb25k/);
    assert.match(preview.notes.join(), /No agent is installed/);
  });

  it("plans with the agent's flags and pauses", async () => {
    const [home, away, left] = [await lab.namespace(), await lab.namespace(), await lab.namespace()];
    const paused = await lab.namespace("paused");
    const source = (password) =>
      secret(`${home}/db`, { password }, { annotations: mirroredTo(away, left, paused) });
    await lab.kube.apply([source("old"), deployment(`${away}/web`, { replicas: 0, mounts: [source("")] })]);
    const agent = await lab.startAgent({
      flags: ["--auto-reload-all", `--reflect-excluded-namespaces=${left}`],
    });
    await eventually(() => Promise.all([away, paused].map((ns) => lab.kube.get(`Secret ${ns}/db`))));
    await lab.kube.annotate(`Namespace ${paused}`, { "undrift.dev/paused": "true" });

    assert.deepEqual((await diffOf([source("new")], `--agent=${agent.statusUrl}`)).effects, [
      `stays-stale Secret ${paused}/db`,
      `restart Deployment ${away}/web`,
      `update-mirror Secret ${away}/db`,
    ]);
  });

  it("only reads, and says where the user may not", async () => {
    const [home, away] = [await lab.namespace(), await lab.namespace()];
    const source = (password) => secret(`${home}/db`, { password }, { annotations: mirroredTo(away) });
    await lab.kube.apply([source("old"), deployment(`${home}/web`, { replicas: 0, mounts: [source("")] })]);
    const person = await lab.person({
      namespaced: { [home]: allow("get list", "secrets deployments.apps") },
    });
    const mark = await lab.audit.mark();

    const { code, preview, effects } = await diff(person.kubeconfig, "-f", fileOfManifests([source("new")]));
    assert.deepEqual([code, preview.complete, effects], [1, false, [`stays-stale Deployment ${home}/web`]]);
    assert.match(preview.notes.join("\n"), new RegExp(`may not list the kind Secret in ${away}`));
    assert.deepEqual(await mark.writes(person), []);

    const refused = await diff(person.kubeconfig, "-f", fileOfManifests([secret(`${away}/db`)]));
    assert.deepEqual([refused.code, refused.stdout], [2, ""]);
    assert.match(refused.stderr, /You lack a permission .*get on secrets/);
  });

  it("names the pods that the agent then evicts, and the owners that it leaves behind", async () => {
    const ns = await lab.namespace();
    const template = { spec: { terminationGracePeriodSeconds: 1 } };
    const onDelete = (name, image, annotations?, replicas = 2) =>
      statefulSet(`${ns}/${name}`, {
        replicas,
        annotations,
        pod: template.spec,
        container: { image },
        spec: { updateStrategy: { type: "OnDelete" } },
      });
    const version = (limit, image, level) => [
      configMap(`${ns}/settings`, { level }),
      natsCluster(`${ns}/bus`, { template, ...memory(limit) }, { annotations: OPT_IN }),
      natsCluster(`${ns}/forgotten`, { template, ...memory(limit) }),
      onDelete("store", image, OPT_IN),
      onDelete("single", image, OPT_IN, 1),
      deployment(`${ns}/web`, {
        replicas: 2,
        pod: template.spec,
        annotations: { ...AUTO, ...OPT_IN },
        mounts: [configMap("settings")],
      }),
    ];
    const [, ...owners] = await lab.kube.apply(version("512Mi", "example.invalid/app:1", "info"));
    await eventually(async () =>
      assert.equal((await lab.kube.list("Pod", { namespace: ns })).filter(isReady).length, 9),
    );
    const agent = await lab.startAgent({ flags: [...QUICK, "--reload-debounce=0s"] });
    await agent.finding(owners.at(-1), { reason: "Watching" });
    for (const owner of owners.slice(0, -1)) await agent.finding(owner, { reason: "PodsCurrent" });

    const proposed = version("700Mi", "example.invalid/app:2", "debug");
    const { preview, effects } = await diffOf(proposed, `--agent=${agent.statusUrl}`);
    assert.deepEqual(effects, [
      `stays-stale StatefulSet ${ns}/single`,
      `stays-stale NatsCluster ${ns}/forgotten`,
      `evict Deployment ${ns}/web`,
      `evict StatefulSet ${ns}/store`,
      `evict NatsCluster ${ns}/bus`,
    ]);
    const mark = await lab.audit.mark();
    await lab.kube.apply(proposed);
    const expected = preview.effects.flatMap(({ effect, pods }) => (effect === "evict" ? pods : [])).sort();
    const evicted = async () =>
      (await mark.writes(agent, { resource: "pods/eviction", code: 201 })).map(({ name }) => name).sort();
    await eventually(async () => assert.deepEqual(await evicted(), expected), { timeout: 120_000 });
    await agent.finding(`StatefulSet ${ns}/single`, { reason: preview.effects[0].reason });
    await agent.finding(`NatsCluster ${ns}/forgotten`, { state: "drifted" });
  });

  it("builds a kustomization with the real tool", async () => {
    const [ns, folder, kubectl] = [
      await lab.namespace(),
      temporaryDirectory("overlay"),
      await toolPath("kubectl"),
    ];
    const write = (level) =>
      writeFileSync(
        join(folder, "kustomization.yaml"),
        `namespace: ${ns}\nnamePrefix: prod-\nresources: [web.json]\ngeneratorOptions: {disableNameSuffixHash: true}\nconfigMapGenerator: [{name: settings, literals: [level=${level}]}]\n`,
      );
    writeFileSync(
      join(folder, "web.json"),
      JSON.stringify(deployment("web", { replicas: 0, annotations: AUTO, mounts: [configMap("settings")] })),
    );
    write("info");
    await runTool("kubectl", ["apply", "-k", folder], lab.kubeconfig);
    const run = () =>
      runProgram(
        "env",
        [
          `PATH=${dirname(kubectl)}`,
          process.execPath,
          join(PROJECT_ROOT, "dist/cli.js"),
          "diff",
          "-k",
          folder,
        ],
        lab.kubeconfig,
      );
    assert.deepEqual(await run(), { code: 0, stdout: "Applying this changes nothing.\n", stderr: "" });

    write("debug");
    const { code, stdout } = await run();
    assert.equal(code, 1);
    assert.match(
      stdout,
      new RegExp(`Restarted \\(1\\)\n  Deployment ${ns}/prod-web\n    ConfigMap prod-settings changes`),
    );
  });
});
