import assert from "node:assert/strict";
import { configMap, secret, useLab } from "../../lab";
import { mirroringTo, usePlaces } from "../reflect/objects";

const PAUSED = "undrift.dev/paused";

describe("a pause", () => {
  const lab = useLab();
  const at = usePlaces(lab);

  it("shows on an object, a Namespace and the agent while no write is due, until it ends", async () => {
    const targets = [
      await lab.kube.apply(secret(`${at.home}/${at.name}`)),
      `Namespace ${at.b}`,
      await lab.kube.apply(configMap(`${at.agent.namespace}/undrift-control`)),
    ];
    for (const target of targets) {
      await lab.kube.annotate(target, { [PAUSED]: "true" });
      const { feature, state, actions, dueWrites } = await at.agent.finding(target, { reason: "PauseSet" });
      assert.deepEqual([feature, state, actions, dueWrites], ["agent", "inactive", ["resume"], undefined]);
    }
    await at.agent.restart();
    for (const target of targets) {
      await at.agent.finding(target, { reason: "PauseSet" });
      await lab.kube.annotate(target, { [PAUSED]: null });
      await at.agent.noFinding(target, { reason: "PauseSet" });
    }
  });

  it("lists the write that it holds back", async () => {
    await lab.kube.annotate(`Namespace ${at.a}`, { [PAUSED]: "true" });
    await at.agent.finding(`Namespace ${at.a}`, { reason: "PauseSet" });
    await lab.kube.apply(secret(`${at.home}/${at.name}`, {}, { annotations: mirroringTo(at.a) }));
    const { dueWrites } = await at.agent.finding(`Secret ${at.a}/${at.name}`, { reason: "Paused" });
    assert.deepEqual(dueWrites, ["create the mirror"]);
  });
});
