import assert from "node:assert/strict";
import { configMap, encoded, refOf, secret, until, useLab, WITH_EVENTS } from "../../lab";
import { allowing, holds, mirroringTo, R, reflecting, usePlaces } from "./objects";

describe("the fields of a mirroring finding", () => {
  const lab = useLab();
  const at = usePlaces(lab, () => ({ proxy: true, flags: WITH_EVENTS }));
  const source = (annotations, data = { token: "first" }) =>
    lab.kube.apply(secret(`${at.home}/${at.name}`, data, { annotations }));
  const declare = (data, extras = {}) =>
    lab.kube.apply(
      secret(`${at.a}/${at.name}`, data, { annotations: reflecting(`${at.home}/${at.name}`), ...extras }),
    );
  const stampTime = ({ metadata }) => new Date(metadata.annotations[`${R}reflected-at`]).toISOString();
  const lastActionOn = async (mirror, action) =>
    (await at.agent.finding(mirror, ({ lastAction }) => lastAction?.action === action)).lastAction;

  it("give a source's rule, its keys and the count of its mirrors, beside the line for 0.1.0", async () => {
    await lab.kube.apply(secret(`${at.b}/${at.name}`, { own: "data" }));
    const original = await source({ ...mirroringTo(at.a, at.b), "undrift.dev/reflect-keys": "tok*, ca.crt" });

    const finding = await at.agent.finding(original, { summary: /^1 of 2 mirrors/ });
    const rule = `it is mirrored into each namespace that fits reflection-allowed-namespaces "${at.a},${at.b}"; only these keys count: tok*, ca.crt`;
    assert.deepEqual(
      [finding.rule, finding.details, finding.mirroredKeys, finding.mirrors],
      [rule, [`Rule: ${rule}`], ["tok*", "ca.crt"], { total: 2, inSync: 1 }],
    );

    await lab.kube.annotate(original, { ...mirroringTo(at.a), "undrift.dev/reflect-keys": null });
    const { mirroredKeys, mirrors } = await at.agent.finding(original, { reason: "MirrorsInSync" });
    assert.deepEqual([mirroredKeys, mirrors], [undefined, { total: 1, inSync: 1 }]);
    assert.equal((await at.agent.finding(`Secret ${at.a}/${at.name}`)).rule, undefined);
  });

  it("count no mirror as in sync while a change is on its way", async () => {
    const original = await source(mirroringTo(at.a));
    await at.agent.finding(original, { reason: "MirrorsInSync" });
    const slow = at.agent.proxy.hold({ verb: "patch", resource: "secrets" });
    await lab.kube.patch(original, { data: encoded({ token: "second" }) });
    assert.equal((await at.agent.finding(original, { reason: "Mirroring" })).mirrors, undefined);
    slow.remove();
  });

  it("name every key in which a mirror differs, also beyond the lines that are sent", async () => {
    const keys = Array.from({ length: 60 }, (_, n) => `key.${n + 10}`);
    await source(allowing(at.a), Object.fromEntries(keys.map((key) => [key, "x"])));
    const finding = await at.agent.finding(await declare({}, { immutable: true }), {
      reason: "MirrorImmutable",
    });
    assert.deepEqual(
      finding.mirrorDifferences,
      keys.map((key) => ({ part: "data", key })),
    );
    assert.deepEqual(finding.details.slice(0, 2), [
      `Rule: ${finding.rule}`,
      "data[key.10]: differs from the source",
    ]);
  });

  it("name the differences of a write that is held, and none once it is made", async () => {
    const annotations = { ...mirroringTo(at.a), "undrift.dev/reflect-labels": "app" };
    const original = await lab.kube.apply(configMap(`${at.home}/${at.name}`, { a: "1" }, { annotations }));
    const mirror = await holds(lab, `ConfigMap ${at.a}/${at.name}`, { a: "1" });
    await lab.kube.patch(original, {
      metadata: { annotations: { "undrift.dev/paused": "true" }, labels: { app: "shop" } },
      binaryData: { blob: "AAE=" },
    });
    assert.deepEqual((await at.agent.finding(mirror, { reason: "Paused" })).mirrorDifferences, [
      { part: "binaryData", key: "blob" },
      { part: "labels", key: "app" },
    ]);

    await lab.kube.annotate(original, { "undrift.dev/paused": null });
    assert.equal((await at.agent.finding(mirror, { state: "in-sync" })).mirrorDifferences, undefined);
  });

  it("give the last write to a mirror, also after a restart that writes nothing", async () => {
    const original = await source(mirroringTo(at.a));
    const sources = [refOf(original)];
    const created = await holds(lab, `Secret ${at.a}/${at.name}`, { token: "first" });
    assert.deepEqual(await lastActionOn(created, "mirror created"), {
      action: "mirror created",
      at: stampTime(created),
      sources,
    });

    await lab.kube.patch(original, { data: encoded({ token: "second" }) });
    const updated = await holds(lab, created, { token: "second" });
    const expected = { action: "mirror updated", at: stampTime(updated), sources };
    assert.deepEqual(await lastActionOn(updated, "mirror updated"), expected);

    const mark = await lab.audit.mark();
    await at.agent.restart();
    assert.deepEqual(await lastActionOn(updated, "mirror updated"), expected);
    assert.deepEqual(await mark.writes(at.agent, { resource: "secrets", namespace: at.a }), []);
  });

  it("do not claim a write that someone else has stamped", async () => {
    await source(allowing(at.a));
    const stamp = { [`${R}reflected-at`]: "2026-01-02T03:04:05.6780000+00:00" };
    const annotations = { ...reflecting(`${at.home}/${at.name}`), ...stamp };
    const mirror = await declare({ token: "first" }, { annotations });
    assert.equal((await at.agent.finding(mirror, { state: "in-sync" })).lastAction, undefined);
  });

  it("do not put a write down to a source that the mirror has named since", async () => {
    await source(allowing(at.a));
    const mirror = await holds(lab, await declare({}), { token: "first" });
    await lab.kube.annotate(mirror, reflecting(`${at.home}/another`));
    const { lastAction } = await at.agent.finding(mirror, { reason: "SourceMissing" });
    assert.deepEqual(lastAction, { action: "mirror updated", at: stampTime(mirror), sources: [] });
  });

  it("reach no Event, where they would tell one namespace of another", async () => {
    const original = await source(mirroringTo(at.a), { "private-name": "first" });
    const mirror = await holds(lab, `Secret ${at.a}/${at.name}`, { "private-name": "first" });
    await lab.kube.patch(mirror, { immutable: true });
    await lab.kube.patch(original, { data: encoded({ "private-name": "second" }) });
    const { lastAction, mirrorDifferences } = await at.agent.finding(mirror, { reason: "MirrorImmutable" });
    assert.deepEqual([lastAction.sources, mirrorDifferences.length], [[refOf(original)], 1]);

    for (const [namespace, other, reason] of [
      [at.a, at.home, "MirrorImmutable"],
      [at.home, at.a, "MirrorsBehind"],
    ]) {
      const event = await until(async () =>
        (await lab.kube.list("Event", { namespace })).find((one) => one.involvedObject.name === at.name),
      );
      const [problem] = JSON.parse(event.metadata.annotations["undrift.dev/bulletin"]).problems;
      assert.deepEqual(Object.keys(problem).sort(), [
        "feature",
        "message",
        "reason",
        "since",
        "state",
        "summary",
      ]);
      assert.equal(event.reason, reason);
      assert.doesNotMatch(JSON.stringify(event), new RegExp(`${other}|private-name`));
    }
  });
});
