import assert from "node:assert/strict";
import fc from "fast-check";
import { configMap, eventually, Lab, manifest } from "../../lab";
import { buildOnce } from "../../lab/build";
import { AUTO, RELOAD_ONLY, reloadsOf, sceneIn } from "./scene";

const TEMPLATES_PER_KIND = 8;
const GENERATED_LABEL = /(^|\/)controller-uid$/;

const text = fc.constantFrom("", "x", "$(A)", "$$(B)", "null", "0755", "yes", " <é>&\u2028\n", "$patch");
const fromField = fc.constant({ fieldRef: { fieldPath: "metadata.name" } });
// Few names, so that most lists repeat one. The last value wins, and `$(A)` sees only those before it.
const variableName = fc.constantFrom("A", "B", "c.d", "STAKATER");
const variable = fc.oneof(
  fc.record({ name: variableName, value: text }),
  fc.record({ name: variableName, valueFrom: fromField }),
);
const container = fc.record(
  {
    env: fc.array(variable, { maxLength: 6 }),
    args: fc.array(text, { maxLength: 2 }),
    ports: fc.shuffledSubarray([
      { containerPort: 53, protocol: "TCP" },
      { containerPort: 80 },
      { containerPort: 53, protocol: "UDP" },
    ]),
    resources: fc.constantFrom({}, { limits: { cpu: "0.1", memory: "1e9" } }),
    securityContext: fc.constantFrom({}, { runAsUser: 0, privileged: false }),
  },
  { requiredKeys: ["env"] },
);
const oddities = fc.record({
  containers: fc.array(container, { minLength: 1, maxLength: 3 }),
  initContainers: fc.array(container, { maxLength: 1 }),
  annotations: fc.dictionary(fc.constantFrom("a", "example.com/b.c", "null"), text),
  reader: fc.nat(),
  pod: fc.record(
    {
      tolerations: fc.constant([{ operator: "Exists" }, { operator: "Exists" }]),
      imagePullSecrets: fc.constant([{ name: "b" }, { name: "a" }, { name: "b" }]),
      hostAliases: fc.constant([{ ip: "192.0.2.1", hostnames: ["a"] }]),
      terminationGracePeriodSeconds: fc.constant(0),
      automountServiceAccountToken: fc.constant(false),
    },
    { requiredKeys: [] },
  ),
});

function workloadOf(kind, path, { containers, initContainers, annotations, reader, pod }) {
  const labels = { app: path.split("/")[1] };
  const named = (prefix) => (fields, index) => ({ name: `${prefix}${9 - index}`, image: "app", ...fields });
  const spec = {
    ...pod,
    containers: containers.map(named("c")),
    initContainers: initContainers.map(named("i")),
  };
  spec.containers[reader % containers.length].envFrom = [{ configMapRef: { name: "settings" } }];
  const template = { metadata: { labels, annotations }, spec };
  if (kind === "Job") {
    spec.restartPolicy = "Never";
    return manifest("batch/v1", kind, path, { annotations: AUTO, spec: { template, backoffLimit: 0 } });
  }
  const own = { Deployment: { replicas: 0 }, StatefulSet: { replicas: 0, serviceName: "app" } }[kind];
  const selector = { matchLabels: labels };
  return manifest("apps/v1", kind, path, { annotations: AUTO, spec: { selector, template, ...own } });
}

/** All that its author wrote. A Job's selector and some of its labels hold its UID, which a restart renews. */
function withoutStamps({ kind, metadata: { labels, annotations, ownerReferences, finalizers }, spec }) {
  const isOurs = (key) => /^(undrift\.dev\/reloaded|reloader\.stakater\.com\/last-reloaded-from)$/.test(key);
  const isGenerated = (key) =>
    GENERATED_LABEL.test(key) || /^(deployment\.kubernetes\.io|deprecated\.)/.test(key);
  const kept = { labels, annotations, ownerReferences, finalizers, spec };
  return JSON.parse(JSON.stringify(kept), (key, value) => {
    if (isOurs(key) || isGenerated(key) || (key === "selector" && kind === "Job")) return undefined;
    const rest = key === "env" ? value.filter(({ name }) => !name.startsWith("STAKATER_")) : value;
    return ["env", "annotations"].includes(key) && Object.keys(rest).length === 0 ? undefined : rest;
  });
}

describe("a restart changes nothing in a workload but its stamp", function () {
  this.timeout(300_000);
  const lab = new Lab();
  before(async function () {
    this.timeout(900_000);
    const apiServerFlags = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"];
    await Promise.all([buildOnce(), lab.start({ apiServerFlags })]);
  });
  beforeEach(() => lab.janitor.enter());
  afterEach(() => lab.janitor.leave());
  after(() => lab.stop());

  async function setUp(...flags) {
    const agent = await lab.startAgent({ flags: [...RELOAD_ONLY, ...flags] });
    const scene = await sceneIn(lab, agent);
    return {
      agent,
      scene,
      config: await lab.kube.apply(configMap(`${scene.ns}/settings`, { level: "info" })),
    };
  }

  for (const strategy of ["env-vars", "annotations"]) {
    it(`with odd but valid templates, by ${strategy}`, async () => {
      const { scene, config } = await setUp(`--reload-strategy=${strategy}`);
      const workloads = ["Deployment", "StatefulSet", "DaemonSet", "Job"].flatMap((kind, seed) =>
        fc
          .sample(oddities, { seed, numRuns: TEMPLATES_PER_KIND })
          .map((odd, index) => workloadOf(kind, `${scene.ns}/${kind.toLowerCase()}-${index}`, odd)),
      );
      // Server-side apply refuses a repeated name, but Helm and `kubectl create` do not.
      const before = await Promise.all(workloads.map((workload) => lab.kube.create(workload)));
      await Promise.all(workloads.map(scene.watching));

      // The first restart adds the stamp, and the second replaces it.
      for (const times of [1, 2]) {
        await scene.edit(config);
        for (const original of before) {
          const live = await eventually(
            async () => {
              const found = await lab.kube.get(original);
              return reloadsOf(found) === times && found;
            },
            { timeout: 120_000 },
          );
          assert.notDeepEqual(live.spec.template, original.spec.template);
          assert.deepEqual(withoutStamps(live), withoutStamps(original));
        }
      }
    });
  }

  it("and deletes no Job that it could not create again", async () => {
    const { agent, scene, config } = await setUp();
    const [odd] = fc.sample(oddities, { seed: 0, numRuns: 1 });
    const owner = { apiVersion: "v1", kind: "ConfigMap", name: "settings", uid: config.metadata.uid };
    const job = workloadOf("Job", `${scene.ns}/owned`, odd);
    job.metadata.ownerReferences = [{ ...owner, blockOwnerDeletion: true }];
    const { metadata } = await lab.kube.create(job);
    await scene.watching(job);

    await scene.edit(config);
    await agent.finding(job, { state: "blocked", message: /left running.*blockOwnerDeletion/ });
    assert.equal((await lab.kube.get(job)).metadata.uid, metadata.uid);

    await lab.kube.patch(job, { metadata: { ownerReferences: [owner] } });
    await eventually(async () => reloadsOf(await lab.kube.get(job)) === 1);
    assert.deepEqual((await lab.kube.get(job)).metadata.ownerReferences, [owner]);
  });
});
