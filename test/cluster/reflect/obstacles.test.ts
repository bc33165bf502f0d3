import assert from "node:assert/strict";
import { configMap, encoded, manifest, secret, until, useLab } from "../../lab";
import { holds, mirroringTo, R, reflecting, usePlaces } from "./objects";

describe("mirroring, when something is in the way", () => {
  const lab = useLab();
  const at = usePlaces(lab, () => ({ proxy: true }));
  const inNamespace = (namespace) => `Secret ${namespace}/${at.name}`;
  const source = (annotations, extras = {}) =>
    lab.kube.apply(secret(`${at.home}/${at.name}`, { token: "first" }, { annotations, ...extras }));

  for (const [key, value] of [
    ["reflection-allowed-namespaces", "team-(a"],
    ["reflection-auto-namespaces", "*"],
    ["reflection-auto-namespaces", "(a{1000}){1000}"],
    ["reflection-allowed-namespaces-selector", "env in ()"],
  ]) {
    it(`freezes a source with ${key}: ${value}, and no other`, async () => {
      const original = await source(mirroringTo(at.a));
      const mirror = await holds(lab, inNamespace(at.a), { token: "first" });

      await lab.kube.patch(original, {
        metadata: { annotations: { [R + key]: value } },
        data: encoded({ token: "second" }),
      });
      await at.agent.finding(original, {
        state: "error",
        reason: "InvalidAnnotation",
        message: new RegExp(key),
      });
      await at.agent.finding(mirror, { reason: "SourceFrozen" });
      await lab.kube.apply(
        configMap(`${at.home}/${at.name}`, { key: "x" }, { annotations: mirroringTo(at.a) }),
      );
      await holds(lab, `ConfigMap ${at.a}/${at.name}`, { key: "x" });
      assert.deepEqual(await lab.kube.get(mirror), mirror);

      await lab.kube.annotate(original, { [R + key]: null, ...mirroringTo(at.a) });
      await holds(lab, mirror, { token: "second" });
    });
  }

  it("gives a reason for each annotation that does nothing", async () => {
    const cases = [
      [
        { annotations: { ...mirroringTo(at.a), [`${R}reflection-allowed`]: "yes" } },
        "blocked",
        "ReflectionOff",
      ],
      [{ annotations: { [`${R}reflection-allowed`]: "false" } }, "inactive", "ReflectionOff"],
      [{ annotations: { [`${R}reflection-allowed`]: " TRUE " } }, "inactive", "NoMirrors"],
      [{ annotations: reflecting("no-namespace") }, "error", "InvalidAnnotation"],
      [{ annotations: mirroringTo(at.a), type: "helm.sh/release.v1" }, "inactive", "ReservedType"],
      [{ annotations: mirroringTo(at.a), type: "undrift.dev/ledger" }, "inactive", "ReservedType"],
    ];
    const mark = await lab.audit.mark();
    for (const [index, [extras, state, reason]] of cases.entries()) {
      const object = await lab.kube.apply(secret(`${at.home}/${at.name}-${index}`, {}, extras));
      await at.agent.finding(object, { state, reason });
    }
    assert.deepEqual(await mark.writes(at.agent), []);
  });

  it("makes no mirror that could pass for its ledger or its control ConfigMap", async () => {
    const annotations = mirroringTo(at.agent.namespace);
    const mark = await lab.audit.mark();
    for (const original of await lab.kube.apply([
      configMap(`${at.home}/undrift-control`, {}, { annotations }),
      secret(`${at.home}/undrift-ledger`, {}, { annotations }),
    ])) {
      await at.agent.finding(original, { state: "blocked", reason: "ReservedName" });
      const { kind, metadata } = original;
      assert.equal(await lab.kube.find(`${kind} ${at.agent.namespace}/${metadata.name}`), null);
    }
    assert.deepEqual(await mark.writes(at.agent, { namespace: at.agent.namespace }), []);
  });

  it("reports a quota, mirrors elsewhere, and catches up when the quota goes", async () => {
    const full = await lab.namespace("full");
    const quota = await lab.kube.apply(
      manifest("v1", "ResourceQuota", `${full}/none`, { spec: { hard: { secrets: "0" } } }),
    );
    await until(async () => (await lab.kube.get(quota)).status.used);
    const original = await source(mirroringTo(full, at.a));
    await at.agent.finding(original, {
      state: "blocked",
      reason: "QuotaExceeded",
      summary: /1 of 2 mirrors/,
    });
    await holds(lab, inNamespace(at.a), { token: "first" });

    await lab.kube.delete(quota);
    await at.agent.finding(original, { summary: "2 mirrors in sync" }, { timeout: 60_000 });
  });

  it("sends nothing to a terminating namespace", async () => {
    const leaving = await lab.namespace("leaving");
    const anchor = configMap(`${leaving}/anchor`);
    await lab.kube.apply({ ...anchor, metadata: { ...anchor.metadata, finalizers: ["example.com/hold"] } });
    lab.defer(() => lab.kube.patch(anchor, { metadata: { finalizers: null } }));
    await lab.kube.delete(`Namespace ${leaving}`);

    // Namespaces and Secrets have separate watches, so first wait until the agent has seen the deletion.
    // One watch delivers in order, so a mirror in a namespace that is created later proves that.
    const later = await lab.namespace("later");
    await lab.kube.apply(configMap(`${at.home}/${at.name}`, {}, { annotations: mirroringTo(later) }));
    await holds(lab, `ConfigMap ${later}/${at.name}`, {});

    const mark = await lab.audit.mark();
    const original = await source(mirroringTo(leaving, at.a));
    await at.agent.finding(inNamespace(leaving), { state: "inactive", reason: "NamespaceTerminating" });
    await at.agent.finding(original, { summary: "1 mirror in sync" });
    assert.deepEqual(await mark.requests(at.agent, { namespace: leaving }), []);
    assert.equal((await mark.writes(at.agent, { namespace: at.a, resource: "secrets" })).length, 1);
  });

  it("does not delete a marked copy that someone else has labelled", async () => {
    const original = await source(mirroringTo(at.a));
    const mirror = await holds(lab, inNamespace(at.a), { token: "first" });
    await lab.kube.patch(mirror, { metadata: { labels: { owner: "team" } } });
    await lab.kube.delete(original);
    await at.agent.finding(mirror, { state: "blocked", reason: "MayBeForeign", message: /the label owner/ });
    assert.equal((await lab.kube.get(mirror)).metadata.uid, mirror.metadata.uid);

    await lab.kube.patch(mirror, { metadata: { labels: null } });
    await lab.kube.gone(mirror);
  });

  it("deletes nothing because of a cache that is behind", async () => {
    const original = await source(mirroringTo(at.a));
    const mirror = await holds(lab, inNamespace(at.a), { token: "first" });
    const liveRead = at.agent.proxy.hold({ verb: "get", resource: "secrets" });
    await lab.kube.delete(original);
    await liveRead.hit();

    at.agent.proxy.swallowWatches({ resource: "secrets" });
    await source(mirroringTo(at.a));
    liveRead.remove();
    await at.agent.finding(mirror, { state: "pending", reason: "Conflict" });

    at.agent.proxy.endWatches({ resource: "secrets" });
    await at.agent.finding(mirror, { state: "in-sync" });
    assert.equal((await lab.kube.get(mirror)).metadata.uid, mirror.metadata.uid);
  });

  it("does not empty its mirrors for a misspelt key", async () => {
    const original = await source(mirroringTo(at.a));
    const mirror = await holds(lab, inNamespace(at.a), { token: "first" });
    await lab.kube.annotate(original, { "undrift.dev/reflect-keys": "tokn" });
    await at.agent.finding(original, { state: "error", message: /none of these keys/ });
    await at.agent.finding(mirror, { reason: "SourceFrozen" });
    assert.deepEqual(await lab.kube.get(mirror), mirror);
  });

  it("neither copies nor deletes by labels that may be out of date", async () => {
    const label = (value) =>
      lab.kube.patch(`Namespace ${at.a}`, { metadata: { labels: { [at.name]: value } } });
    const selecting = (value) => ({ [`${R}reflection-auto-namespaces-selector`]: `${at.name}=${value}` });
    await label("old");
    const original = await source({ ...mirroringTo(at.a), ...selecting("old") });
    const mirror = await holds(lab, inNamespace(at.a), { token: "first" });

    at.agent.proxy.swallowWatches({ resource: "namespaces" });
    await label("new");
    await lab.kube.patch(original, {
      metadata: { annotations: selecting("new") },
      data: encoded({ token: "second" }),
    });
    assert.equal((await holds(lab, mirror, { token: "second" })).metadata.uid, mirror.metadata.uid);

    await at.agent.watcher({ resource: "namespaces", state: "live" });
    const outage = at.agent.proxy.answer({ resource: "namespaces" }, 503, {
      times: Number.POSITIVE_INFINITY,
    });
    at.agent.relay.reset();
    await at.agent.watcher({ resource: "namespaces", state: "failing" });
    await label(null);
    await lab.kube.patch(original, { data: encoded({ token: "third" }) });
    await at.agent.finding(mirror, { reason: "LabelsUnseen" });
    await holds(lab, mirror, { token: "second" });
    outage.remove();
    await lab.kube.gone(mirror);
  });

  it("makes one mirror when the reply to its creation is lost", async () => {
    const mark = await lab.audit.mark();
    const lost = at.agent.proxy.loseReply({ verb: "create", resource: "secrets" });
    await at.agent.finding(await source(mirroringTo(at.a)), { summary: "1 mirror in sync" });
    assert.equal(lost.hits, 1);
    const creates = await mark.writes(at.agent, { verb: "create", namespace: at.a, code: 201 });
    assert.equal(creates.length, 1);
  });

  it("is not in sync while a write is outstanding", async () => {
    const original = await source(mirroringTo(at.a));
    await at.agent.finding(original, { state: "in-sync" });
    const slow = at.agent.proxy.hold({ verb: "patch", resource: "secrets" });
    await lab.kube.patch(original, { data: encoded({ token: "second" }) });
    await at.agent.finding(original, { state: "pending", reason: "Mirroring" });
    slow.remove();
    await at.agent.finding(original, { state: "in-sync" });
  });
});
