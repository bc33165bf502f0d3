import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { eventually, isReady, natsCluster, PROJECT_ROOT, temporaryDirectory, uniqueName } from "../../lab";

export const OPT_IN = { "undrift.dev/rollout": "true" };

/** A roll that takes about a second for each pod. */
export const QUICK = [
  "--rollout-settle=200ms",
  "--rollout-min-ready=0s",
  "--rollout-canary=0s",
  "--rollout-stuck-after=2s",
];

export const memory = (limit) => ({ pod: { resources: { limits: { memory: limit } } } });

export function profileFlag(profiles) {
  const path = join(temporaryDirectory("profiles"), "profiles.yaml");
  writeFileSync(path, stringify(profiles));
  return `--rollout-profiles=${path}`;
}

/** Watches some pods from now on: the least number that were ready, and which were taken down, in order. */
export async function witness(lab, namespace, labels) {
  const seen = { leastReady: Infinity, down: [] };
  const gone = new Set();
  let started = false;
  const watch = await lab.kube.watch("Pod", { namespace, labels }, (type, { metadata }, pods) => {
    if (!started) return;
    seen.leastReady = Math.min(seen.leastReady, pods.filter(isReady).length);
    if ((type !== "DELETED" && !metadata.deletionTimestamp) || gone.has(metadata.uid)) return;
    gone.add(metadata.uid);
    seen.down.push(metadata.name);
  });
  started = true;
  seen.leastReady = watch.objects.filter(isReady).length;
  return seen;
}

/** A NatsCluster whose pods are ready and current, with the means to change it and to see what happens. */
export async function startNats(lab, agent, namespace, { spec = {}, annotations = OPT_IN } = {}) {
  const name = uniqueName("bus");
  const template = { spec: { terminationGracePeriodSeconds: 1 } };
  const manifest = natsCluster(
    `${namespace}/${name}`,
    { size: 3, template, ...memory("512Mi"), ...spec },
    { annotations },
  );
  const cluster = await lab.kube.create(manifest);
  const pods = await lab.nats.readyPodsOf(cluster);
  await agent.finding(cluster, ({ related }) => related.length === pods.length);
  return {
    cluster,
    name,
    pods,
    ...(await observe(lab, agent, cluster, `nats_cluster=${name}`)),
    edit: (change) => lab.kube.patch(cluster, { spec: change }),
    annotate: (change) => lab.kube.annotate(cluster, change),
    /** Chooses the pods that are made from now on. */
    newcomers: ({ metadata }) =>
      metadata.labels?.nats_cluster === name && !pods.some((pod) => pod.metadata.uid === metadata.uid),
  };
}

/** Waits until so many pods have gone down, and the roll is over. */
export function rolled(subject, pods) {
  return subject.reaches(({ reason }) => reason === "PodsCurrent" && subject.seen.down.length >= pods);
}

/** Declares tests that spend their time waiting, and so run at the same time. Call it after `before`. */
export function together(scenarios) {
  const runs = new Map();
  before("run the scenarios", async function () {
    this.timeout(300_000);
    for (const [title, scenario] of Object.entries(scenarios)) runs.set(title, scenario());
    await Promise.allSettled(runs.values());
  });
  for (const title of Object.keys(scenarios)) it(title, () => runs.get(title));
}

/** The agent's writes over a while, once those that were under way have ended. */
export async function writesAtRest(lab, agent) {
  await lab.audit.quiet(agent, { during: 1000 });
  return (await lab.audit.writesDuring(agent, 2000)).map(({ summary }) => summary);
}

/** What `startNats` is for a NatsCluster, for a Deployment, a StatefulSet or a DaemonSet. */
export async function startWorkload(lab, agent, manifest, size) {
  const workload = await lab.kube.create(manifest);
  const { namespace, name } = workload.metadata;
  const labels = `app=${name}`;
  await eventually(
    async () => (await lab.kube.list("Pod", { namespace, labels })).filter(isReady).length === size,
  );
  await agent.finding(workload, { reason: (reason) => !["Loading", "NoPods"].includes(reason) });
  const setImage = (image) =>
    lab.kube.patch(
      workload,
      { spec: { template: { spec: { containers: [{ name: "app", image }] } } } },
      { type: "strategic-merge-patch" },
    );
  return { workload, setImage, ...(await observe(lab, agent, workload, labels)) };
}

/** What happens from now on to an owner whose pods have these labels, and names that begin with its own. */
export async function observe(lab, agent, owner, labels) {
  const { namespace, name } = owner.metadata;
  const mark = await lab.audit.mark();
  return {
    seen: await witness(lab, namespace, labels),
    reaches: (pattern) => agent.finding(owner, pattern, { timeout: 90_000 }),
    /** The status of each eviction request that reached the API server. */
    async evictions() {
      const sent = await mark.writes(agent, {
        resource: "pods/eviction",
        namespace,
        name: new RegExp(`^${name}-`),
      });
      return sent.map(({ code }) => code);
    },
  };
}

/** Runs the built CLI as the lab's administrator. */
export function undrift(lab, ...args) {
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
