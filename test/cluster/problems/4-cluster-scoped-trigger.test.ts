import assert from "node:assert/strict";
import { applySample, useLab } from "../../lab";

describe("problem 4: a trigger cannot delete a cluster-scoped object", () => {
  const lab = useLab();

  it("deletes a PersistentVolume and a cluster-scoped custom resource, as the Sensor's own account", async () => {
    const agent = await lab.startAgent();
    await applySample(lab.kube, 4);
    const sensor = "Sensor tenants/offboard";
    await agent.finding(sensor, { state: "in-sync", summary: "waiting for tenant" });
    const mark = await lab.audit.quiet(agent, { during: 500 });

    await lab.kube.delete("ConfigMap tenants/acme");
    await lab.kube.gone("PersistentVolume acme");
    await lab.kube.gone("SearchIndex acme");

    const { summary, details } = await agent.finding(sensor, { reason: "Fired" });
    assert.match(summary, /^waiting for tenant; last deleted (PersistentVolume|SearchIndex) acme$/);
    assert.match(details[0], /^delete-volume: waiting for tenant; at \S+ deleted PersistentVolume acme$/);
    assert.match(details[1], /^delete-index: waiting for tenant; at \S+ deleted SearchIndex acme$/);
    assert.match(details[2], /^\S+ tenant passed$/);

    // The source also notes in the ledger that it has seen the deletion.
    const writes = await mark.writes(agent, ({ name }) => !name.startsWith("undrift-ledger-sources-"));
    assert.deepEqual(writes.map(({ summary, as }) => `${summary} as ${as}`).sort(), [
      "delete persistentvolumes acme as system:serviceaccount:tenants:offboarder",
      "delete searchindices acme as system:serviceaccount:tenants:offboarder",
    ]);
    const { status } = await lab.kube.get(sensor);
    assert.deepEqual(
      status.conditions.map(({ type, status }) => `${type}=${status}`),
      ["DependenciesProvided=True", "Deployed=True", "TriggersProvided=True"],
    );
  });
});
