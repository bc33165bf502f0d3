import { mirroringTo } from "../cluster/reflect/objects";
import { configMap, dataOf, deployment, encoded, Kube, secret, uniqueName } from "../lab";
import { startReloader, startReloaderV2, startReplicator, startUndrift } from "./contender";
import { AUTO } from "./memory";
import { inParallel } from "./stage";

const UNPACED = ["--reload-debounce=0s", "--reload-rate=0"];
const isProbe = ({ uri }) => uri.includes("undrift-watch-probe");

/** Reports the median of a few changes, and the requests that the last one took. */
async function measure({ stage, report }, work: string, contender, once, runs: number) {
  const times = [];
  const cpuMs = contender.cpuMs;
  let requests;
  for (let run = 0; run < runs; run++) {
    const mark = await stage.audit.mark();
    times.push(await once());
    await contender.idle?.();
    requests = (await mark.requests(contender)).filter((request) => !isProbe(request));
  }
  const median = times.sort((a, b) => a - b)[Math.floor(runs / 2)];
  const cpu = contender.child && { "CPU ms": (contender.cpuMs - cpuMs) / runs };
  report(work, contender.name, { ms: Math.round(median), requests: requests.length, ...cpu });
  await contender.stop?.();
}

function bareClient(stage) {
  const { user, credentials } = stage.newUser();
  return { name: "the floor", user, kube: new Kube(credentials) };
}

/** Each run has Deployments of its own, since Undrift brakes a source that keeps changing. */
async function restarts(bench, work: string, affected: number, bystanders: number, runs: number) {
  const { stage, peers } = bench;
  const mounting = (name, source) => deployment(`home/${name}`, { annotations: AUTO, mounts: [source] });
  await stage.create(bystanders, (n) => mounting(`bystander-${n}`, configMap(`home/other-${n}`)));

  const contest = async (start, change, count = runs) => {
    const sources = Array.from({ length: count }, () =>
      configMap(`home/${uniqueName("settings")}`, { value: "old" }),
    );
    const names = sources.flatMap(({ metadata }) =>
      Array.from({ length: affected }, (_, n) => `${metadata.name}-${n}`),
    );
    await stage.create(count, (n) => sources[n]);
    await stage.create(names.length, (n) => mounting(names[n], sources[Math.floor(n / affected)]));
    const contender = await start();
    const once = () => {
      const source = sources.pop();
      const done = ({ metadata }) =>
        metadata.name.startsWith(source.metadata.name) && metadata.generation > 1;
      return stage.timeUntil({ kind: "Deployment", count: affected, done }, () => change(source, contender));
    };
    await measure(bench, work, contender, once, count);
    await inParallel(names.length, (n) => stage.kube.delete(`Deployment home/${names[n]}`));
  };

  const edit = (source) => stage.kube.patch(source, { data: { value: "new" } });
  const stamp = {
    spec: { template: { spec: { containers: [{ name: "app", env: [{ name: "STAMP", value: "1" }] }] } } },
  };
  await contest(
    () => bareClient(stage),
    async (source, { kube }) => {
      await edit(source);
      const patch = (n) =>
        kube.patch(`Deployment home/${source.metadata.name}-${n}`, stamp, { type: "strategic-merge-patch" });
      await inParallel(affected, patch);
    },
  );
  await contest(() => startUndrift(stage, UNPACED), edit);
  await contest(async () => Object.assign(await startUndrift(stage), { name: "Undrift, paced" }), edit, 1);
  // With many, its rate limit sets the time, so one run says all.
  if (peers.reloader)
    await contest(() => startReloader(stage, peers.reloader), edit, affected > 1 ? 1 : runs);
  if (peers["reloader-v2"]) await contest(() => startReloaderV2(stage, peers["reloader-v2"]), edit);
}

/** What an agent asks of a cluster that its predecessor has left converged. */
async function restartAgent({ stage, report }, beside: string) {
  const mark = await stage.audit.mark();
  const agent = await startUndrift(stage);
  const [requests, writes] = [await mark.requests(agent), await mark.writes(agent)];
  report(`a restart beside ${beside}`, agent.name, { requests: requests.length, writes: writes.length });
  await agent.stop();
}

export async function oneRestart(bench) {
  await restarts(bench, "one restart among 500 Deployments", 1, 500, 5);
  // The first agent forgets the Deployments that the contests have removed.
  await (await startUndrift(bench.stage)).stop();
  await restartAgent(bench, "500 Deployments");
}

export function manyRestarts(bench) {
  return restarts(bench, "200 restarts", 200, 0, 5);
}

async function mirrors(bench, count: number) {
  const { stage, peers } = bench;
  const work = `${count.toLocaleString("en")} mirrors`;
  await stage.namespaces(Array.from({ length: count }, (_, n) => `team-${n}`));
  const reach = (name, value, change) => {
    const done = (object) => object.metadata.name === name && dataOf(object).value === value;
    return stage.timeUntil({ kind: "Secret", count: count + 1, done }, change);
  };
  const edit = (name, then = async (_data) => {}) => {
    const value = uniqueName("value");
    const data = { data: encoded({ value }) };
    return reach(name, value, () => stage.kube.patch(`Secret home/${name}`, data).then(() => then(data)));
  };
  const seed = async (name, annotations, contender) => {
    await reach(name, "first", () =>
      stage.kube.create(secret(`home/${name}`, { value: "first" }, { annotations })),
    );
    await contender.idle();
    return contender;
  };

  const agent = await seed("ours", mirroringTo("team-.*"), await startUndrift(stage));
  await measure(bench, work, agent, () => edit("ours"), 5);

  await restartAgent(bench, work);

  const floor = bareClient(stage);
  const copy = (data) => inParallel(count, (n) => floor.kube.patch(`Secret team-${n}/ours`, data));
  await measure(bench, work, floor, () => edit("ours", copy), 5);

  if (!peers.replicator) return;
  const annotations = { "replicator.v1.mittwald.de/replicate-to": "team-.*" };
  const replicator = await seed("theirs", annotations, await startReplicator(stage, peers.replicator));
  await measure(bench, work, replicator, () => edit("theirs"), 1);
}

export function someMirrors(bench) {
  return mirrors(bench, 300);
}

export function manyMirrors(bench) {
  return mirrors(bench, 3000);
}
