import assert from "node:assert/strict";
import { agentRules, encoded, secret, useLab } from "../../lab";
import { holds, mirroringTo, R, reflecting } from "./objects";

describe("mirroring, by the agent's settings", () => {
  const lab = useLab();
  let home: string;
  let a: string;
  let b: string;
  const start = (flags = [], options = {}) =>
    lab.startAgent({ flags: ["--features=reflect", ...flags], ...options });
  const source = (annotations) => lab.kube.apply(secret(`${home}/tls`, { token: "first" }, { annotations }));
  const leftByReflector = (namespace, token) => {
    const stamp = {
      [`${R}auto-reflects`]: "True",
      [`${R}reflected-version`]: "1",
      [`${R}reflected-at`]: '"never"',
    };
    return lab.kube.apply(
      secret(`${namespace}/tls`, { token }, { annotations: { ...reflecting(`${home}/tls`), ...stamp } }),
    );
  };

  beforeEach(async () => {
    [home, a, b] = await Promise.all(["home", "a", "b"].map((prefix) => lab.namespace(prefix)));
  });

  it("takes over from Reflector with no write to a correct mirror, and no request for any other object", async () => {
    await lab.kube.patch(`Namespace ${a}`, { metadata: { labels: { [home]: "yes" } } });
    const original = await source({
      ...mirroringTo(b),
      [`${R}reflection-allowed-namespaces-selector`]: home,
    });
    await leftByReflector(a, "first");
    await leftByReflector(b, "edited");
    await lab.kube.apply(secret(`${a}/unrelated`, { token: "x" }));

    const mark = await lab.audit.mark();
    const agent = await start();
    await agent.finding(original, { summary: "2 mirrors in sync" });
    const named = await mark.requests(agent, ({ name }) => name !== undefined);
    assert.deepEqual(
      named.map(({ summary }) => summary),
      [`get secrets ${home}/tls`, `patch secrets ${b}/tls`],
    );
  });

  it("gives an excluded namespace no new mirror, and keeps the one it has fresh", async () => {
    const original = await source(mirroringTo(a, b));
    await leftByReflector(a, "old");
    const ignored = await lab.kube.apply(secret(`${b}/own`, {}, { annotations: mirroringTo(home) }));
    const agent = await start([], { env: { ES_Reflector__Watcher__ExcludedNamespaces: " A-* ,b-??????," } });

    await agent.finding(original, { summary: "1 mirror in sync" });
    await agent.finding(ignored, { state: "inactive", reason: "NamespaceExcluded" });
    await holds(lab, `Secret ${a}/tls`, { token: "first" });
    assert.equal(await lab.kube.find(`Secret ${b}/tls`), null);
    assert.equal(await lab.kube.find(`Secret ${home}/own`), null);
  });

  it("lets mirrors outlive their source for the grace period, but not a withdrawn permission", async () => {
    const agent = await start(["--reflect-grace-period=1h"]);
    const original = await source(mirroringTo(a, b));
    const mirror = await holds(lab, `Secret ${a}/tls`, { token: "first" });
    await lab.kube.delete(original);
    await agent.finding(mirror, { state: "pending", reason: "GracePeriod" });

    await source(mirroringTo(a));
    await lab.kube.gone(`Secret ${b}/tls`);
    assert.deepEqual(await lab.kube.get(mirror), mirror);

    await agent.restart(["--features=reflect", "--reflect-grace-period=1s"]);
    await lab.kube.delete(original);
    await lab.kube.gone(mirror);
  });

  it("works with Roles in a few namespaces, and leaves a mirror whose source it cannot see", async () => {
    const mirror = await leftByReflector(a, "from elsewhere");
    const original = await lab.kube.apply(
      secret(`${a}/local`, { token: "x" }, { annotations: mirroringTo(home, b) }),
    );
    const agent = await start([`--namespaces=${a},${b}`], { rules: agentRules(), namespaces: [a, b] });

    await agent.finding(original, { summary: "1 mirror in sync" });
    await agent.finding(mirror, { state: "inactive", reason: "NamespaceNotWatched" });
    await lab.kube.annotate(original, { [`${R}reflection-auto-namespaces-selector`]: "env=prod" });
    await agent.finding(original, { state: "blocked", reason: "LabelsUnseen" });
    await holds(lab, `Secret ${b}/local`, { token: "x" });
    assert.deepEqual(await lab.kube.get(mirror), mirror);
  });

  it("only reports in a dry run", async () => {
    const original = await source(mirroringTo(a, b));
    const mirror = await leftByReflector(a, "edited");
    const mark = await lab.audit.mark();
    const agent = await lab.startAgent({ flags: ["--dry-run"] });

    await agent.finding(mirror, { state: "drifted", reason: "DryRun", message: /differs in token/ });
    await agent.finding(original, { state: "drifted", summary: /2 of 2 mirrors/ });
    await lab.kube.delete(original);
    await agent.finding(mirror, { reason: "DryRun", message: /delete the mirror/ });
    assert.equal(await agent.stop(), 0);
    assert.deepEqual(await mark.writes(agent), []);
  });

  it("stops writing while the source, the mirror, a namespace or the agent is paused", async () => {
    const agent = await start();
    const original = await source(mirroringTo(a));
    const mirror = await holds(lab, `Secret ${a}/tls`, { token: "first" });
    const control = await lab.kube.apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: agent.namespace, name: "undrift-control" },
    });

    for (const [index, paused] of [original, mirror, `Namespace ${a}`, control].entries()) {
      const token = `value-${index}`;
      await lab.kube.annotate(paused, { "undrift.dev/paused": "true" });
      const mark = await lab.audit.quiet(agent, { during: 500 });
      await lab.kube.patch(original, { data: encoded({ token }) });
      await agent.finding(mirror, { state: "blocked", reason: "Paused" });
      assert.equal(agent.status.agent.paused, paused === control);
      assert.deepEqual(await mark.writes(agent), []);

      await lab.kube.annotate(paused, { "undrift.dev/paused": null });
      await holds(lab, mirror, { token });
      await agent.finding(mirror, { state: "in-sync" });
    }
  });
});
