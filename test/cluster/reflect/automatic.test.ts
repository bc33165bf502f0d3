import assert from "node:assert/strict";
import { configMap, encoded, secret, uniqueName, useLab } from "../../lab";
import { holds, mirroringTo, R, reflecting, usePlaces } from "./objects";

describe("automatic mirrors", () => {
  const lab = useLab();
  const at = usePlaces(lab);
  const inNamespace = (namespace) => `Secret ${namespace}/${at.name}`;
  const source = (annotations, extras = {}) =>
    lab.kube.apply(secret(`${at.home}/${at.name}`, { token: "first-value" }, { annotations, ...extras }));

  it("copies data and type, and Reflector's four annotations alone", async () => {
    const original = await source(
      { ...mirroringTo(at.a), note: "x" },
      { type: "example.com/token", labels: { app: "x" }, immutable: true },
    );
    const { metadata, type, immutable } = await holds(lab, inNamespace(at.a), { token: "first-value" });

    const { [`${R}reflected-at`]: time, ...stamp } = metadata.annotations;
    assert.match(time, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}\+00:00$/);
    assert.deepEqual(stamp, {
      [`${R}auto-reflects`]: "True",
      [`${R}reflects`]: `${at.home}/${at.name}`,
      [`${R}reflected-version`]: original.metadata.resourceVersion,
    });
    assert.deepEqual(
      [type, immutable, metadata.labels, metadata.ownerReferences],
      ["example.com/token", undefined, undefined, undefined],
    );
    assert.equal(await lab.kube.find(inNamespace(at.b)), null);
  });

  it("follows a ConfigMap's keys between data and binaryData", async () => {
    const extras = { annotations: mirroringTo(at.a), binaryData: { blob: "/wA=" } };
    const original = await lab.kube.apply(configMap(`${at.home}/${at.name}`, { text: "x" }, extras));
    const mirror = `ConfigMap ${at.a}/${at.name}`;
    assert.deepEqual((await holds(lab, mirror, { text: "x" })).binaryData, { blob: "/wA=" });

    await lab.kube.patch(original, {
      data: { text: null, blob: "now text" },
      binaryData: { blob: null, text: "AAE=" },
    });
    assert.deepEqual((await holds(lab, mirror, { blob: "now text" })).binaryData, { text: "AAE=" });
  });

  it("reaches a namespace that is created later", async () => {
    const prefix = uniqueName("late");
    await at.agent.finding(await source(mirroringTo(`${prefix}-.*`)), { reason: "NoMirrors" });
    await holds(lab, inNamespace(await lab.namespace(prefix)), { token: "first-value" });
  });

  it("repairs a mirror that is edited, emptied or deleted", async () => {
    await source(mirroringTo(at.a));
    const mirror = inNamespace(at.a);
    const damages = [
      () => lab.kube.patch(mirror, { data: encoded({ token: "edited", extra: "key" }) }),
      () => lab.kube.patch(mirror, { data: null }),
      () => lab.kube.delete(mirror),
    ];
    for (const damage of damages) {
      await holds(lab, mirror, { token: "first-value" });
      await damage();
    }
    await holds(lab, mirror, { token: "first-value" });
  });

  it("writes nothing for a metadata-only edit, and once for each mirror when the content changes", async () => {
    const original = await source(mirroringTo(at.a, at.b));
    await at.agent.finding(original, { summary: "2 mirrors in sync" });
    const mark = await lab.audit.mark();

    await lab.kube.annotate(original, { note: "only metadata" });
    await lab.kube.annotate(inNamespace(at.a), { [`${R}reflected-version`]: "" });
    await lab.kube.patch(original, { data: encoded({ token: "second-value" }) });
    for (const namespace of [at.a, at.b]) await holds(lab, inNamespace(namespace), { token: "second-value" });

    await lab.audit.quiet(at.agent, { during: 500 });
    const written = await mark.writes(at.agent, { code: 200 });
    assert.deepEqual(written.map(({ namespace }) => namespace).sort(), [at.a, at.b]);
  });

  it("never marks, rewrites or deletes the source, even when it targets its own namespace", async () => {
    const mark = await lab.audit.mark();
    const original = await source(mirroringTo(at.home, at.a, at.b));
    await at.agent.finding(original, { summary: "2 mirrors in sync" });

    await lab.kube.annotate(original, mirroringTo(at.b));
    await lab.kube.gone(inNamespace(at.a));
    await at.agent.finding(original, { summary: "1 mirror in sync" });
    assert.deepEqual(await mark.writes(at.agent, { namespace: at.home }), []);
  });

  it("leaves a foreign object and a declared mirror alone when it cleans up", async () => {
    const c = await lab.namespace("c");
    const foreign = await lab.kube.apply(
      secret(`${c}/${at.name}`, { mine: "own-value" }, { annotations: { note: "x" } }),
    );
    await lab.kube.apply(
      secret(`${at.b}/${at.name}`, {}, { annotations: reflecting(`${at.home}/${at.name}`) }),
    );
    const original = await source(mirroringTo(at.a, at.b, c));

    await at.agent.finding(original, { state: "blocked", reason: "NameTaken", summary: /1 of 3 mirrors/ });
    const declared = await holds(lab, inNamespace(at.b), { token: "first-value" });
    assert.equal(declared.metadata.annotations[`${R}auto-reflects`], "False");

    await lab.kube.delete(original);
    await lab.kube.gone(inNamespace(at.a));
    await at.agent.finding(declared, { reason: "SourceMissing" });
    await at.agent.noFinding(foreign);
    await holds(lab, declared, { token: "first-value" });
    assert.deepEqual(await lab.kube.get(foreign), foreign);
  });

  it("takes a name as soon as the foreign object goes", async () => {
    const foreign = await lab.kube.apply(secret(`${at.a}/${at.name}`, { mine: "own-value" }));
    const original = await source(mirroringTo(at.a));
    await at.agent.finding(original, { reason: "NameTaken" });

    await lab.kube.delete(foreign);
    await at.agent.finding(original, { summary: "1 mirror in sync" });
  });

  it("gives a name that two sources want to the first, and to the second when the first goes", async () => {
    const first = await source(mirroringTo(at.a));
    await holds(lab, inNamespace(at.a), { token: "first-value" });
    const second = await lab.kube.apply(
      secret(`${at.b}/${at.name}`, { token: "rival" }, { annotations: mirroringTo(at.a) }),
    );
    await at.agent.finding(second, { reason: "NameTaken", message: new RegExp(`mirror of ${at.home}/`) });

    await lab.kube.delete(first);
    await holds(lab, inNamespace(at.a), { token: "rival" });
  });

  it("picks namespaces by name and by label together", async () => {
    const label = uniqueName("team");
    const relabel = (namespace, value) =>
      lab.kube.patch(`Namespace ${namespace}`, { metadata: { labels: { [label]: value } } });
    const original = await source({
      ...mirroringTo(at.a),
      [`${R}reflection-allowed-namespaces-selector`]: `${label} in (x, y)`,
    });
    await relabel(at.a, "x");
    await relabel(at.b, "y");
    await lab.kube.patch(original, { data: encoded({ token: "second-value" }) });
    for (const namespace of [at.a, at.b]) await holds(lab, inNamespace(namespace), { token: "second-value" });

    await relabel(at.a, null);
    await relabel(at.b, null);
    await lab.kube.gone(inNamespace(at.b));
    await at.agent.finding(original, { summary: "1 mirror in sync" });
  });

  it("copies chosen labels and annotations, never tracking ones, and takes back only what it copied", async () => {
    const labels = { app: "shop", tier: "web", "app.kubernetes.io/instance": "argo-app" };
    const chosen = { "undrift.dev/reflect-labels": "*", "undrift.dev/reflect-annotations": "*" };
    const tracking = { "argocd.argoproj.io/tracking-id": "argo-app:/Secret:x/y" };
    const original = await source(
      { ...mirroringTo(at.a), ...chosen, ...tracking, note: "copied" },
      { labels },
    );
    const { metadata } = await holds(lab, inNamespace(at.a), { token: "first-value" });
    assert.deepEqual(metadata.labels, { app: "shop", tier: "web" });
    assert.deepEqual(
      Object.keys(metadata.annotations).filter((key) => !key.startsWith(R)),
      ["note", "undrift.dev/reflected-metadata"],
    );

    await lab.kube.patch(inNamespace(at.a), { metadata: { labels: { own: "label" } } });
    const narrowed = { "undrift.dev/reflect-labels": "app", "undrift.dev/reflect-annotations": null };
    await lab.kube.patch(original, {
      metadata: { annotations: narrowed },
      data: encoded({ token: "second-value" }),
    });
    const after = (await holds(lab, inNamespace(at.a), { token: "second-value" })).metadata;
    assert.deepEqual([after.labels, after.annotations.note], [{ app: "shop", own: "label" }, undefined]);
  });

  it("copies a certificate authority without the private key", async () => {
    const data = { "tls.crt": "certificate", "tls.key": "private", "ca.crt": "authority" };
    const annotations = { ...mirroringTo(at.a), "undrift.dev/reflect-keys": "ca.crt" };
    await lab.kube.apply(secret(`${at.home}/${at.name}`, data, { type: "kubernetes.io/tls", annotations }));
    assert.equal((await holds(lab, inNamespace(at.a), { "ca.crt": "authority" })).type, "Opaque");
  });

  it("has put no value or digest in its stream, log or metrics", async () => {
    const output = [...at.agent.messages, ...at.agent.logs, await at.agent.metrics()].join("\n");
    assert.match(output, /mirrors in sync/);
    for (const value of ["first-value", "second-value", "own-value"]) {
      assert.ok(!output.includes(value) && !output.includes(encoded({ value }).value), value);
    }
    assert.doesNotMatch(output, /[A-Za-z0-9+/]{43}=|[0-9a-f]{40}/);
  });
});
