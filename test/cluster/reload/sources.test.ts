import assert from "node:assert/strict";
import { configMap, deployment, encoded, secret, useLab } from "../../lab";
import { OPT_IN, QUICK, startNats } from "../rollout/helpers";

const MATCH = { "reloader.stakater.com/match": "true" };
const SEARCH = { "reloader.stakater.com/search": "true" };

describe("reload: the finding on a source", () => {
  const lab = useLab();
  let agent;
  let namespace;

  before(async () => {
    const flags = [...QUICK, "--reload-debounce=0s"];
    [agent, namespace] = await Promise.all([lab.startAgent({ flags }), lab.namespace()]);
  });

  async function searchingNats(name, annotations) {
    const source = await lab.kube.create(
      secret(`${namespace}/${name}`, { key: "1" }, { annotations: MATCH }),
    );
    const spec = { size: 2, tls: { serverSecret: name } };
    const nats = await startNats(lab, agent, namespace, { annotations: { ...SEARCH, ...annotations }, spec });
    await nats.reaches({ feature: "reload", reason: annotations === OPT_IN ? "Watching" : "NeedsOptIn" });
    return { source, nats };
  }

  it("names the NatsCluster that a change to it then restarts", async () => {
    const { source, nats } = await searchingNats("certificate", OPT_IN);
    const { message, related } = await agent.finding(source, { state: "in-sync", reason: "Watching" });
    assert.equal(message, "A change to it restarts 1 workload.");
    assert.deepEqual(
      related.map(({ kind, name }) => [kind, name]),
      [["NatsCluster", nats.name]],
    );

    await lab.kube.patch(source, { data: encoded({ key: "2" }) });
    await nats.reaches(({ reason }) => reason === "Watching" && nats.seen.down.length === 2);
    assert.deepEqual(await nats.evictions(), [201, 201]);
  });

  it("promises no restart while that NatsCluster has not opted in", async () => {
    const { source, nats } = await searchingNats("waiting", {});
    await agent.finding(source, { state: "inactive", reason: "NeedsOptIn", message: new RegExp(nats.name) });
    await nats.annotate(OPT_IN);
    await agent.finding(source, { state: "in-sync", reason: "Watching" });
  });

  it("follows a workload that only names it, until that is being deleted and then gone", async () => {
    const source = await lab.kube.create(configMap(`${namespace}/named`, {}, { annotations: MATCH }));
    const annotations = { "configmap.reloader.stakater.com/reload": "nam.*" };
    const workload = await lab.kube.create(deployment(`${namespace}/web`, { annotations }));
    await lab.kube.patch(workload, { metadata: { finalizers: ["example.io/keep"] } });
    await agent.finding(source, { reason: "Watching" });

    await lab.kube.delete(workload);
    await agent.finding(source, { state: "inactive", reason: "Terminating" });
    await lab.kube.patch(workload, { metadata: { finalizers: null } });
    await agent.finding(source, { state: "inactive", reason: "NoSearch" });
  });
});
