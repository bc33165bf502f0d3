import assert from "node:assert/strict";
import { Dice } from "../../chaos/dice";
import { dataOf, deployment, encoded, eventually, freePort, LOOPBACK, secret, useLab } from "../../lab";
import { allowing, holds, mirroringTo, reflecting } from "../reflect/objects";
import { AUTO, reloadsOf, sceneIn } from "../reload/scene";
import { recording, tenantOf } from "../trigger/helpers";
import { BURDENS } from "./burdens";

const SEED = "tenants";

describe("one namespace beside another", () => {
  const lab = useLab();
  let agent;

  beforeEach(async () => {
    const address = `${LOOPBACK}:${await freePort()}`;
    const flags = ["--reload-debounce=0s", "--reload-rate=5", `--webhook-listen=${address}`];
    agent = Object.assign(await lab.startAgent({ flags }), { webhooks: `http://${address}` });
  });

  const findingsIn = (...namespaces) =>
    [...agent.status.findings.values()].filter(({ object }) => namespaces.includes(object.namespace));

  /** Namespaces that mirror, reload and fire. `use` does each once, and gives the findings that they then have. */
  async function startNeighbor() {
    const [scene, tenant] = [await sceneIn(lab, agent), await tenantOf(lab, agent)];
    await tenant.hooks("push");
    await tenant.sensor("recorder", { triggers: [{ ...recording({ id: "body.id" }), atLeastOnce: true }] });
    const annotations = mirroringTo(tenant.namespace);
    const records = [];
    return async function use() {
      // New objects each time, so that they need room in the ledger, and no source is braked.
      const id = `app-${records.length}`;
      const source = await lab.kube.create(secret(`${scene.ns}/${id}`, { value: "old" }, { annotations }));
      const workload = deployment(`${scene.ns}/${id}`, { annotations: AUTO, mounts: [source] });
      await scene.watched(workload);
      await scene.edit(source, { value: "new" });
      await tenant.post({ id, padding: "x".repeat(100_000) });
      records.push({ id });
      await holds(lab, `Secret ${tenant.namespace}/${id}`, { value: "new" });
      await Promise.all([scene.restarted(workload), tenant.recorded(records)]);

      const shown = () => findingsIn(scene.ns, tenant.namespace);
      await eventually(() =>
        assert.deepEqual(
          shown().filter(({ state }) => state !== "in-sync"),
          [],
        ),
      );
      return [...new Set(shown().map(({ object, reason }) => `${object.kind} ${reason}`))].sort();
    };
  }

  it("burdens the agent, and the other is served as before", async () => {
    const use = await startNeighbor();
    const undisturbed = await use();
    const tenant = await tenantOf(lab, agent);

    for (const name of new Dice(SEED).shuffled(Object.keys(BURDENS))) {
      try {
        const assertStillHangs = await BURDENS[name]({ lab, agent, tenant, namespace: tenant.namespace });
        assert.deepEqual(await use(), undisturbed);
        await assertStillHangs?.();
        assert.equal((await agent.probe("/livez")).status, 200);
      } catch (cause) {
        throw new Error(`Beside ${name}: ${cause.message}`, { cause });
      }
    }
  }).timeout(600_000);

  it("observes the same, whatever a source that does not allow it holds", async () => {
    const dice = new Dice(SEED);
    const guesses = dice.shuffled(["1111", "2222", "3333"]);

    /** Holds each guess in a declared mirror and edits it, while the source takes these values in turn. */
    async function observeBeside(pins: string[]) {
      const [scene, vault] = [await sceneIn(lab, agent), await lab.namespace("vault")];
      const mark = await lab.audit.mark();
      const source = await lab.kube.create(
        secret(`${vault}/pin`, { pin: "0000" }, { annotations: allowing("other") }),
      );
      const seen = [];
      for (const [index, pin] of guesses.entries()) {
        await lab.kube.patch(source, { data: encoded({ pin: pins[index] }) });
        const annotations = reflecting(`${vault}/pin`);
        const guess = await lab.kube.create(secret(`${scene.ns}/guess-${index}`, { pin }, { annotations }));
        const workload = deployment(`${scene.ns}/guess-${index}`, { annotations: AUTO, mounts: [guess] });
        await scene.watched(workload);
        await scene.edit(guess, { pin: "edited" });
        seen.push(reloadsOf(await scene.restarted(workload)), dataOf(await lab.kube.get(guess)));
      }
      await lab.audit.quiet(agent, { during: 1000 });
      const writes = (await mark.writes(agent, { namespace: scene.ns, code: (code) => code < 300 })).map(
        ({ verb, resource }) => `${verb} ${resource}`,
      );
      const findings = findingsIn(scene.ns).map(
        ({ object, state, reason, summary, message, details, mirrorDifferences }) =>
          JSON.stringify([object, state, reason, summary, message, details, mirrorDifferences])
            .replaceAll(scene.ns, "own")
            .replaceAll(vault, "vault"),
      );
      return { seen, writes: writes.sort(), findings: findings.sort() };
    }

    const everyGuessRight = await observeBeside(guesses);
    assert.equal(everyGuessRight.findings.length, 2 * guesses.length);
    assert.deepEqual(await observeBeside(["7777", "8888", "9999"]), everyGuessRight);
    assert.deepEqual(await observeBeside(dice.shuffled(guesses)), everyGuessRight);
  }).timeout(300_000);
});
