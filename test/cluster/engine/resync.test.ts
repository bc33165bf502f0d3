import assert from "node:assert/strict";
import { isProblem } from "../../../shared/protocol/findings";
import { problemsAmong } from "../../../shared/protocol/problems";
import { configMap, dataOf, deployment, encoded, secret, uniqueName, until, useLab } from "../../lab";
import { mirroringTo, usePlaces } from "../reflect/objects";
import { AUTO, sceneIn } from "../reload/scene";

const TOKEN = "undrift.dev/resync-requested-at";

describe("resync", () => {
  const lab = useLab();
  const at = usePlaces(lab, () => ({ proxy: true }));
  let source;
  const mirror = () => `Secret ${at.a}/${at.name}`;
  const answerTo = (token) => until(() => at.agent.status?.resyncs.find((answer) => answer.token === token));

  async function resync(target, annotations = {}) {
    const token = uniqueName("token");
    await lab.kube.annotate(target, { [TOKEN]: token, ...annotations });
    return answerTo(token);
  }
  const control = () => lab.kube.apply(configMap(`${at.agent.namespace}/undrift-control`));
  async function damageUnseen() {
    at.agent.proxy.swallowWatches({ resource: "secrets" });
    await lab.kube.patch(mirror(), { data: encoded({ token: "damaged" }) });
  }
  const assertRepaired = async () =>
    assert.deepEqual(dataOf(await lab.kube.get(mirror())), { token: "right" });

  beforeEach(async () => {
    source = await lab.kube.apply(
      secret(`${at.home}/${at.name}`, { token: "right" }, { annotations: mirroringTo(at.a) }),
    );
    await at.agent.finding(source, { state: "in-sync" });
  });

  it("re-reads a source and its mirrors, and writes nothing if they are current", async () => {
    const mark = await lab.audit.mark();
    const { outcome, message } = await resync(source);
    assert.equal(outcome, "in-sync");
    assert.equal(
      message,
      `Secret ${at.home}/${at.name}: 1 mirror in sync. Re-read 2 objects; wrote nothing.`,
    );
    const reads = await mark.requests(at.agent, { name: at.name });
    assert.deepEqual(reads.map(({ namespace }) => namespace).sort(), [at.a, at.home]);
    assert.deepEqual(await mark.writes(at.agent), []);
    assert.equal((await lab.kube.get(mirror())).metadata.annotations[TOKEN], undefined);
  });

  it("repairs what a namespace's watch has missed before it answers", async () => {
    await damageUnseen();
    const answer = await resync(await control(), { "undrift.dev/resync-namespace": at.a });
    await assertRepaired();
    assert.match(answer.message, /wrote what was due/);
  });

  it("reads the sources of a namespace's mirrors too", async () => {
    at.agent.proxy.swallowWatches({ resource: "secrets" });
    await lab.kube.patch(source, { data: encoded({ token: "renewed" }) });
    await resync(`Namespace ${at.a}`);
    assert.deepEqual(dataOf(await lab.kube.get(mirror())), { token: "renewed" });
  });

  it("relists every watcher for a token on the control ConfigMap", async () => {
    const before = new Map(Array.from(at.agent.status.watchers.values(), ({ id, lists }) => [id, lists]));
    await damageUnseen();
    const answer = await resync(await control(), { "undrift.dev/resync-namespace": null });
    await assertRepaired();
    assert.match(answer.message, new RegExp(`Relisted ${before.size} watchers`));
    for (const [id, lists] of before) await at.agent.watcher({ id, lists: lists + 1 });
  });

  it("says so when it has nothing to do with the object", async () => {
    const { outcome, message } = await resync(await lab.kube.apply(configMap(`${at.home}/${at.name}`)));
    assert.equal(outcome, "inactive");
    assert.match(message, /has no work on ConfigMap/);
  });

  it("says so when the namespace does not exist", async () => {
    const { outcome, message } = await resync(await control(), { "undrift.dev/resync-namespace": "nowhere" });
    assert.deepEqual([outcome, message], ["error", "The resync failed: there is no namespace nowhere."]);
  });

  it("counts a mirror's problem once, though its source reports it too", async () => {
    await lab.kube.annotate(`Namespace ${at.a}`, { "undrift.dev/paused": "true" });
    lab.defer(() => lab.kube.annotate(`Namespace ${at.a}`, { "undrift.dev/paused": null }));
    await at.agent.finding(`Namespace ${at.a}`);
    await lab.kube.patch(source, { data: encoded({ token: "held" }) });
    await at.agent.finding(source, { state: "blocked" });
    const { message } = await resync(await control(), { "undrift.dev/resync-namespace": null });
    const findings = [...at.agent.status.findings.values()];
    assert.ok(problemsAmong(findings).length < findings.filter(({ state }) => isProblem(state)).length);
    assert.match(message, new RegExp(`, ${problemsAmong(findings).length} problems?\\.`));
  });

  it("answers with the failure if it cannot read", async () => {
    at.agent.proxy.answer({ verb: "list", resource: "secrets" }, 503, { times: Number.POSITIVE_INFINITY });
    const { outcome, message } = await resync(source);
    assert.equal(outcome, "error");
    assert.match(message, /^The resync failed: \w/);
  });

  it("answers a token that it finds at start from the first list", async () => {
    await at.agent.stop();
    await lab.kube.annotate(source, { [TOKEN]: "left-earlier" });
    const mark = await lab.audit.mark();
    await at.agent.start();
    assert.match((await answerTo("left-earlier")).message, /1 mirror in sync/);
    assert.deepEqual(await mark.requests(at.agent, { name: at.name }), []);
  });
});

describe("resync of a source", () => {
  const lab = useLab();

  it("fails while a workload on one of its mirrors has stalled", async () => {
    const agent = await lab.startAgent({ flags: ["--reload-debounce=0s"] });
    const [home, scene] = [await lab.namespace("home"), await sceneIn(lab, agent)];
    const source = await lab.kube.apply(
      secret(`${home}/db`, { a: "1" }, { annotations: mirroringTo(scene.ns) }),
    );
    await agent.finding(source, { state: "in-sync" });
    const spec = { progressDeadlineSeconds: 3 };
    const workload = deployment(`${scene.ns}/web`, { annotations: AUTO, mounts: [source], spec });
    await scene.watched(workload);
    await until(async () => (await lab.kube.get(workload)).status.availableReplicas);
    lab.node.keepUnready(({ metadata }) => metadata.namespace === scene.ns);
    await scene.edit(source);
    await agent.finding(workload, { reason: /Stalled/ });

    await lab.kube.annotate(source, { [TOKEN]: "stalled" });
    const { outcome, message } = await until(() =>
      agent.status.resyncs.find(({ token }) => token === "stalled"),
    );
    assert.ok(isProblem(outcome), outcome);
    assert.match(message, /1 mirror in sync; its dependents: 0 in sync, 1 problem\./);
  });
});
