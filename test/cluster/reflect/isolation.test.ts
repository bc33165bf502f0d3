import assert from "node:assert/strict";
import { configMap, encoded, eventually, secret, useLab } from "../../lab";
import { allowing, holds, mirroringTo, R, reflecting, usePlaces } from "./objects";

describe("mirrors in a shared cluster", () => {
  const lab = useLab();
  const at = usePlaces(lab, () => ({ proxy: true }));
  const source = (annotations, data = { token: "first" }) =>
    lab.kube.apply(secret(`${at.home}/${at.name}`, data, { annotations }));
  const mirrorIn = (namespace) => `Secret ${namespace}/${at.name}`;
  const findingsOnName = () =>
    [...at.agent.status.findings.values()].filter(({ object }) => object.name === at.name);

  it("reads a source only to write a mirror, and once for all of them", async () => {
    const original = await source(mirroringTo(at.a, at.b));
    await at.agent.finding(original, { summary: "2 mirrors in sync" });
    const mark = await lab.audit.mark();
    const requests = async () =>
      (await mark.requests(at.agent, { name: at.name })).map(({ verb }) => verb).sort();

    await at.agent.restart();
    await at.agent.finding(original, { summary: "2 mirrors in sync" });
    await lab.kube.patch(original, { data: encoded({ token: "second" }) });
    for (const namespace of [at.a, at.b]) await holds(lab, mirrorIn(namespace), { token: "second" });
    assert.deepEqual(await requests(), ["patch", "patch"]);

    await at.agent.stop();
    await lab.kube.patch(original, { data: encoded({ token: "third" }) });
    await at.agent.start();
    for (const namespace of [at.a, at.b]) await holds(lab, mirrorIn(namespace), { token: "third" });
    assert.deepEqual(await requests(), ["get", "patch", "patch", "patch", "patch"]);
  });

  it("follows a source of many keys, as it grows and shrinks", async () => {
    const keys = (count, value) =>
      Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, n === 1 ? value : "x"]));
    for (const data of [keys(3, "a"), keys(600, "a"), keys(599, "b"), keys(2, "c")]) {
      await lab.kube.apply(configMap(`${at.home}/${at.name}`, data, { annotations: mirroringTo(at.a) }));
      await holds(lab, `ConfigMap ${at.a}/${at.name}`, data);
    }
  });

  it("gives each source that loses a name one finding", async () => {
    const [c, d] = [await lab.namespace("c"), await lab.namespace("d")];
    const annotations = mirroringTo(at.a, at.b, at.home, c, d);
    const first = await source(annotations);
    await at.agent.finding(first, { summary: "4 mirrors in sync" });
    const rivals = [];
    for (const prefix of ["e", "f", "g"])
      rivals.push(
        await lab.kube.apply(secret(`${await lab.namespace(prefix)}/${at.name}`, {}, { annotations })),
      );
    for (const rival of rivals)
      await at.agent.finding(rival, { reason: "NameTaken", summary: /^5 of 5 mirrors/ });
    assert.equal(findingsOnName().filter(({ reason }) => reason === "NameTaken").length, 3);
    assert.equal(findingsOnName().length, 8);

    await lab.kube.annotate(rivals[0], { [`${R}reflection-allowed-namespaces`]: at.a });
    await at.agent.finding(rivals[0], { reason: "NameTaken", summary: /^1 of 1 mirror/ });
  });

  it("refuses the costliest patterns of a namespace that has too many, until there is room", async () => {
    const greedy = await lab.namespace("greedy");
    const costly = (name, repeats) =>
      lab.kube.apply(secret(name, { a: "1" }, { annotations: mirroringTo(`(.*){${repeats}}!`, at.a) }));
    const largest = await costly(`${greedy}/${at.name}`, 450);
    await at.agent.finding(largest, { summary: "1 mirror in sync" });
    const others = await Promise.all(
      Array.from({ length: 12 }, (_, n) => costly(`${greedy}/${at.name}-${n}`, 400)),
    );
    await at.agent.finding(largest, { reason: "InvalidAnnotation", message: /cost too much together/ });
    await at.agent.finding(await costly(`${at.home}/${at.name}-other`, 450), { state: "in-sync" });
    await holds(lab, mirrorIn(at.a), { a: "1" });

    for (const other of others) await lab.kube.delete(other);
    await at.agent.finding(largest, { summary: "1 mirror in sync" });
  });

  it("shows a namespace that is not allowed nothing of the source's data, and the source nothing of it", async () => {
    const root = await lab.kube.apply(
      secret(`${at.home}/${at.name}-root`, { pin: "1" }, { annotations: allowing(at.home) }),
    );
    const annotations = {
      ...reflecting(`${at.home}/${at.name}-root`),
      ...allowing(at.a),
      "undrift.dev/reflect-keys": "pin",
    };
    const middle = await lab.kube.apply(
      secret(`${at.home}/${at.name}`, { pin: "1" }, { annotations, immutable: true }),
    );
    const declare = (namespace) =>
      lab.kube.apply(
        secret(`${namespace}/${at.name}`, { pin: "2" }, { annotations: reflecting(`${at.home}/${at.name}`) }),
      );
    const [allowed, other] = [await declare(at.a), await declare(at.b)];
    await at.agent.finding(middle, { reason: "MirrorsInSync", summary: "1 mirror in sync" });
    const seen = await at.agent.finding(other, { reason: "NotAllowed" });

    await lab.kube.patch(root, { data: encoded({ pin: "2" }) });
    await at.agent.finding(allowed, { reason: "SourceBehind" });
    await at.agent.finding(middle, { reason: "SourceBehind" });
    assert.deepEqual(await at.agent.finding(other), seen);
    assert.equal((await lab.kube.get(other)).metadata.resourceVersion, other.metadata.resourceVersion);
  });

  it("calls neither a mirror nor its source in sync while the repair hangs", async () => {
    const original = await source(mirroringTo(at.a));
    await at.agent.finding(original, { state: "in-sync" });
    const hang = at.agent.proxy.hold({ verb: "patch", resource: "secrets" });
    await lab.kube.patch(mirrorIn(at.a), { data: encoded({ token: "edited" }) });
    for (const object of [original, mirrorIn(at.a)])
      await at.agent.finding(object, { state: "pending", reason: "Mirroring" });

    hang.remove();
    await at.agent.finding(original, { state: "in-sync" });
    await holds(lab, mirrorIn(at.a), { token: "first" });
  });

  it("does not take an accepted write for evidence", async () => {
    const original = await source(mirroringTo(at.a));
    await at.agent.finding(original, { state: "in-sync" });
    const lie = at.agent.proxy.answer({ verb: "patch", resource: "secrets" }, 200, {
      times: Number.POSITIVE_INFINITY,
    });
    await lab.kube.patch(original, { data: encoded({ token: "second" }) });
    await eventually(() => lie.hits > 1);
    assert.deepEqual(
      findingsOnName().map(({ state }) => state),
      ["pending", "pending"],
    );

    lie.remove();
    await holds(lab, mirrorIn(at.a), { token: "second" });
    await eventually(() =>
      assert.deepEqual(
        findingsOnName().map(({ state }) => state),
        ["in-sync", "in-sync"],
      ),
    );
  });
});
