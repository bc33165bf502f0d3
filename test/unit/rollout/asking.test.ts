import assert from "node:assert/strict";
import { restartWrite } from "../../../agent/rollout/operator-restart";
import { profileKind } from "../../../shared/features/rollout/model/profile-kind";
import { parseProfiles } from "../../../shared/features/rollout/profile";
import { driver } from "./driver";
import { cluster, podOf, withState } from "./fixtures";

const kindWith = (more) =>
  profileKind(
    parseProfiles([
      {
        apiVersion: "example.io/v1",
        kind: "Cache",
        fields: [{ from: "spec.pod.resources", to: "spec.containers[nats].resources", rule: "resources" }],
        restart: { target: "owner", annotation: "restartedAt" },
        ...more,
      },
    ])[0],
  );
const sized = (memory) => cluster({ size: 3, pod: { resources: { limits: { memory } } } });
const old = [1, 2, 3].map((n) => podOf(sized("1Gi"), `bus-${n}`));
const fresh = (n, now, memory = "2Gi") => podOf(sized(memory), `bus-${n}`, `new-${n}`, now);

async function asked(more = {}) {
  const roll = driver(kindWith(more));
  await roll.show(sized("1Gi"), old);
  return { roll, report: await roll.show(sized("2Gi"), old) };
}

describe("an operator with its own way to restart", () => {
  it("is asked once, and may replace the pods in any order and take its time for each", async () => {
    const { roll, report } = await asked();
    assert.deepEqual([report.reason, report.lastAction.action], ["AskingOperator", "restart requested"]);
    let pods = old;
    for (const n of [1, 3]) {
      pods = pods.with(n - 1, fresh(n, roll.now));
      roll.crash();
      assert.equal((await roll.show(sized("2Gi"), pods)).reason, "AskingOperator");
    }
    const { reason } = await roll.show(sized("2Gi"), pods.with(1, fresh(2, roll.now)));
    assert.deepEqual([reason, roll.evicted.length], ["PodsCurrent", 1]);
  });

  it("is asked for each pod in turn if the annotation goes on the pod", async () => {
    const { roll } = await asked({ restart: { target: "pod", annotation: "roll", value: "true" } });
    await roll.show(sized("2Gi"), old.with(2, fresh(3, roll.now)));
    assert.deepEqual(roll.evicted, ["bus-3", "bus-2"]);
  });

  it("halts the roll if it replaces nothing, until it does", async () => {
    const { roll } = await asked();
    await roll.show(sized("2Gi"), old);
    const { reason, message } = await roll.show(sized("2Gi"), old);
    assert.equal(reason, "NotRecreated");
    assert.match(message, /asked the operator .* has not replaced bus-1, bus-2 and bus-3/);
    const after = await roll.show(
      sized("2Gi"),
      [1, 2, 3].map((n) => fresh(n, roll.now)),
    );
    assert.deepEqual([after.reason, roll.evicted.length], ["PodsCurrent", 1]);
  });

  it("halts the roll if a new pod stays unready, or comes back without the change", async () => {
    const broken = await asked();
    const pods = old.with(0, withState(fresh(1, broken.roll.now), "unready", broken.roll.now));
    await broken.roll.show(sized("2Gi"), pods);
    assert.equal((await broken.roll.show(sized("2Gi"), pods)).reason, "NotReady");

    const { roll } = await asked();
    const { reason } = await roll.show(
      sized("2Gi"),
      [1, 2, 3].map((n) => fresh(n, roll.now, "1Gi")),
    );
    assert.deepEqual([reason, roll.evicted.length], ["NoEffect", 1]);
  });

  it("is not asked while its status shows work", async () => {
    const roll = driver(kindWith({ idle: { "status.phase": ["Healthy"] } }));
    const { message } = await roll.show({ ...sized("2Gi"), status: { phase: "Upgrading" } }, old);
    assert.deepEqual(roll.evicted, []);
    assert.match(message, /status.phase is "Upgrading"/);
  });

  it("is only watched for a change that it rolls itself, and is named if it does not", async () => {
    const { roll, report } = await asked({ operatorRolls: ["spec.pod"] });
    const late = await roll.show(sized("2Gi"), old);
    assert.deepEqual(
      [report, late].map(({ state, summary }) => `${state}: ${summary}`),
      [
        "pending: 3 of 3 pods outdated: limits.memory; left to the operator",
        "drifted: 3 of 3 pods outdated: limits.memory; the operator has not rolled it",
      ],
    );
    assert.deepEqual(roll.evicted, []);
  });

  it("gets the same patch for each attempt at one step", () => {
    const restart = { annotation: "a.io/at", under: "spec.template.metadata.annotations" };
    const { body, expect } = restartWrite(
      restart,
      { apiVersion: "apps/v1", kind: "StatefulSet", name: "db", uid: "u" },
      0,
    );
    assert.deepEqual(
      [body, expect],
      [
        { spec: { template: { metadata: { annotations: { "a.io/at": "1970-01-01T00:00:00.000Z" } } } } },
        { uid: "u" },
      ],
    );
  });
});
