import assert from "node:assert/strict";
import { configMap, dataOf, secret, useLab } from "../../lab";
import { allowing, holds, R, reflecting, usePlaces } from "./objects";

describe("declared mirrors", () => {
  const lab = useLab();
  const at = usePlaces(lab);
  const source = (annotations, extras = {}) =>
    lab.kube.apply(secret(`${at.home}/${at.name}`, { token: "value" }, { annotations, ...extras }));
  const mirror = (namespace, data = {}, extras = {}) =>
    secret(`${namespace}/${at.name}-copy`, data, {
      annotations: reflecting(` ${at.home} / ${at.name} `),
      ...extras,
    });

  it("fills one under any name, drops its extra keys and keeps its metadata", async () => {
    await source(allowing(at.a));
    const declared = await lab.kube.apply(mirror(at.a, { stale: "x" }, { labels: { own: "label" } }));
    assert.deepEqual((await holds(lab, declared, { token: "value" })).metadata.labels, { own: "label" });
  });

  it("copies nothing where an entry matches only a part of the name, until it is allowed", async () => {
    const original = await source(allowing("a", at.b));
    const declared = await lab.kube.apply(mirror(at.a));
    await at.agent.finding(declared, { state: "blocked", reason: "NotAllowed", message: new RegExp(at.a) });
    assert.deepEqual(dataOf(await lab.kube.get(declared)), {});

    await lab.kube.annotate(original, allowing("a-.*"));
    await holds(lab, declared, { token: "value" });
  });

  it("tells a missing source from one that does not allow reflection", async () => {
    const declared = await lab.kube.apply(mirror(at.a, { last: "data" }));
    await at.agent.finding(declared, { reason: "SourceMissing" });
    await source({});
    await at.agent.finding(declared, { reason: "NotAllowed" });
    await holds(lab, declared, { last: "data" });
  });

  it("passes a change down a chain", async () => {
    const chained = (namespace, annotations, data?) =>
      lab.kube.apply(configMap(`${namespace}/${at.name}`, data, { annotations }));
    await chained(at.a, { ...reflecting(`${at.home}/${at.name}`), ...allowing(at.b) });
    const end = await chained(at.b, reflecting(`${at.a}/${at.name}`));
    await chained(at.home, allowing(at.a), { key: "passed on" });
    await holds(lab, end, { key: "passed on" });
  });

  it("copies nothing from a mirror that is not in sync itself", async () => {
    const chained = (namespace, annotations, data?) =>
      lab.kube.apply(configMap(`${namespace}/${at.name}`, data, { annotations }));
    const middle = await chained(
      at.a,
      { ...reflecting(`${at.home}/${at.name}`), ...allowing(at.b) },
      { key: "same" },
    );
    await at.agent.finding(middle, { reason: "SourceMissing" });
    const end = await chained(at.b, reflecting(`${at.a}/${at.name}`), { key: "last" });
    await at.agent.finding(end, { state: "blocked", reason: "SourceBehind" });
    await holds(lab, end, { key: "last" });

    await chained(at.home, allowing(at.a), { key: "same" });
    await holds(lab, end, { key: "same" });
  });

  it("names a cycle on each member, writes nothing, and goes on when it is broken", async () => {
    const chained = (namespace, from) =>
      configMap(
        `${namespace}/${at.name}`,
        { key: namespace },
        { annotations: { ...reflecting(`${from}/${at.name}`), ...allowing(".*") } },
      );
    await at.agent.stop();
    const members = await lab.kube.apply([
      chained(at.home, at.b),
      chained(at.a, at.home),
      chained(at.b, at.a),
    ]);
    const mark = await lab.audit.mark();
    await at.agent.start();
    for (const member of members) await at.agent.finding(member, { state: "blocked", reason: "Cycle" });
    assert.deepEqual(await mark.writes(at.agent), []);

    await lab.kube.annotate(members[0], { [`${R}reflects`]: null });
    await holds(lab, members[2], { key: at.home });
  });

  it("reports an immutable mirror that differs, and sends nothing", async () => {
    await source(allowing(at.a));
    const mark = await lab.audit.mark();
    const declared = await lab.kube.apply(mirror(at.a, { token: "old" }, { immutable: true }));
    await at.agent.finding(declared, { state: "blocked", reason: "MirrorImmutable", message: /token/ });
    assert.deepEqual(await mark.writes(at.agent), []);
  });

  it("keeps one of another type fresh if it can, and says so if it cannot", async () => {
    await source(allowing(at.a, at.b), { type: "example.com/token" });
    const opaque = await lab.kube.apply(mirror(at.a));
    const tls = await lab.kube.apply(
      mirror(at.b, { "tls.crt": "", "tls.key": "" }, { type: "kubernetes.io/tls" }),
    );
    await holds(lab, opaque, { token: "value" });
    await at.agent.finding(opaque, { state: "in-sync", reason: "TypeMismatch" });
    await at.agent.finding(tls, { state: "blocked", reason: "TypeMismatch", message: /tls.crt and tls.key/ });
  });

  it("names a GitOps tool that reverts it twice, and brakes one that does so at once", async () => {
    await source(allowing(at.a));
    const manifest = mirror(at.a, { token: "placeholder" });
    const flux = lab.kube.as("kustomize-controller");
    for (let applies = 0; applies < 3; applies++)
      await holds(lab, await flux.apply(manifest), { token: "value" });
    const finding = await at.agent.finding(manifest, { reason: "Reverted", summary: /kustomize-controller/ });
    assert.match(finding.details.join("\n"), /ssa: IfNotPresent.*\n.*ignoreDifferences/);

    const selection = { namespace: at.a, fields: `metadata.name=${manifest.metadata.name}` };
    const watch = await lab.kube.watch("Secret", selection, (_, live) => {
      if (dataOf(live).token === "value") flux.apply(manifest).catch(() => {});
    });
    await at.agent.finding(manifest, { state: "blocked", reason: "Braked" });
    watch.stop();
    await holds(lab, manifest, { token: "value" });
  });
});
