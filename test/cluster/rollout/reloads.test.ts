import assert from "node:assert/strict";
import { deployment, encoded, secret, statefulSet, useLab } from "../../lab";
import { OPT_IN, QUICK, startNats, startWorkload, together, writesAtRest } from "./helpers";

const AUTO = { "reloader.stakater.com/auto": "true" };

describe("rollout: a reload that leaves the template alone", () => {
  const lab = useLab();
  let agent;
  let namespace;

  before(async () => {
    const flags = [...QUICK, "--reload-debounce=0s"];
    [agent, namespace] = await Promise.all([lab.startAgent({ flags }), lab.namespace()]);
  });

  const newSecret = (name) => lab.kube.create(secret(`${namespace}/${name}`, { key: "first" }));
  const change = (source, key = "second") => lab.kube.patch(source, { data: encoded({ key }) });
  const reloaded = (subject, pods) =>
    subject.reaches(
      ({ feature, state }) => feature === "reload" && state === "in-sync" && subject.seen.down.length >= pods,
    );

  async function start(build, name, annotations, spec = {}) {
    const source = await newSecret(name);
    const options = { replicas: 2, mounts: [source], annotations: { ...AUTO, ...annotations }, spec };
    const subject = await startWorkload(lab, agent, build(`${namespace}/${name}`, options), 2);
    await reloaded(subject, 0);
    const mark = await lab.audit.mark();
    return { ...subject, source, stamps: () => mark.writes(agent, { verb: "patch", name, code: 200 }) };
  }

  async function evictsWithoutStamp(subject) {
    await change(subject.source);
    await reloaded(subject, 2);
    assert.deepEqual(
      [subject.seen.leastReady, await subject.evictions(), await subject.stamps()],
      [1, [201, 201], []],
    );
  }

  together({
    "evicts the pods of a Deployment that has opted in": async () =>
      evictsWithoutStamp(await start(deployment, "web", OPT_IN)),

    "completes the reload of an OnDelete workload that has opted in": async () =>
      evictsWithoutStamp(await start(statefulSet, "db", OPT_IN, { updateStrategy: { type: "OnDelete" } })),

    async "suggests the opt-in to an OnDelete workload whose stamp replaced nothing"() {
      const set = await start(statefulSet, "queue", {}, { updateStrategy: { type: "OnDelete" } });
      await change(set.source);
      const { fix } = await set.reaches({ feature: "reload", reason: "OnDelete" });
      await lab.kube.annotate(set.workload, { [fix.key]: fix.value });
      await reloaded(set, 2);
      assert.deepEqual([set.seen.leastReady, await set.evictions()], [1, [201, 201]]);
    },

    async "suggests the opt-in when an operator undoes the stamp, and does not stamp again"() {
      const api = await start(deployment, "api", {}, { strategy: { rollingUpdate: { maxUnavailable: 0 } } });
      const { template } = api.workload.spec;
      lab.node.keepPending(
        ({ metadata, spec }) =>
          metadata.labels?.app === "api" && (spec.containers[0].env || metadata.annotations),
      );
      await change(api.source);
      await api.reaches({ reason: "Reloading" });
      await lab.kube
        .as("api-operator")
        .patch(api.workload, [{ op: "replace", path: "/spec/template", value: template }], {
          type: "json-patch",
        });

      const { fix } = await api.reaches({ reason: "RestartUndone", message: /undrift.dev\/rollout/ });
      const before = api.seen.down.length;
      await lab.kube.annotate(api.workload, { [fix.key]: fix.value });
      await reloaded(api, before + 2);
      assert.deepEqual(
        [api.seen.leastReady, await api.evictions(), (await api.stamps()).length],
        [1, [201, 201], 1],
      );
    },

    async "replaces an operator's bare pods when a Secret that they mount changes, after the opt-in"() {
      const source = await newSecret("certificate");
      const nats = await startNats(lab, agent, namespace, {
        annotations: AUTO,
        spec: { size: 2, tls: { serverSecret: "certificate" } },
      });
      await nats.reaches({ feature: "reload", state: "inactive", reason: "NeedsOptIn" });
      await change(source);
      const { fix } = await nats.reaches({
        reason: "NeedsOptIn",
        summary: "pods outdated: Secret certificate changed",
      });
      assert.deepEqual(await nats.evictions(), []);
      await nats.annotate({ [fix.key]: fix.value });
      await reloaded(nats, 2);
      assert.deepEqual([nats.seen.leastReady, await nats.evictions()], [1, [201, 201]]);
    },
  });

  it("reports no success while old pods run, and finishes after a crash without a repeat", async () => {
    const app = await start(deployment, "shop", OPT_IN);
    const old = (await lab.kube.list("Pod", { namespace, labels: "app=shop" })).map(
      ({ metadata }) => metadata.uid,
    );
    const release = lab.node.keepUnready(
      ({ metadata }) => metadata.labels?.app === "shop" && !old.includes(metadata.uid),
    );
    await change(app.source);
    await app.reaches({ feature: "rollout", summary: "rolling 1 of 2: Secret shop", reason: "Verifying" });
    await agent.kill();
    await agent.start();
    const rolling = await app.reaches({ feature: "reload", state: "pending", message: /rolling 1 of 2/ });
    assert.deepEqual(rolling.changedSources, rolling.related);
    release();
    await reloaded(app, 2);
    const { lastAction } = await app.reaches({ feature: "rollout", reason: "Unsupported" });
    assert.equal(lastAction.action, "evicted");
    assert.deepEqual([app.seen.leastReady, await app.evictions()], [1, [201, 201]]);
    assert.deepEqual(await writesAtRest(lab, agent), []);
  });
});
