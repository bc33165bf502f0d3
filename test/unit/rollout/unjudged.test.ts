import assert from "node:assert/strict";
import { readOwnedPod } from "../../../shared/features/rollout/model/owned-pod";
import { profileKind } from "../../../shared/features/rollout/model/profile-kind";
import { assess } from "../../../shared/features/rollout/plan/assess";
import { parseProfiles } from "../../../shared/features/rollout/profile";
import { cluster, NATS, ownerOf, podOf, RAY } from "./fixtures";

/** Each look gives, for each pod, the paths that are not judged. */
function looker(kind) {
  let record;
  return (object, ...pods) => {
    const seen = { owner: ownerOf(kind, object), pods: pods.map((pod) => readOwnedPod(pod, kind)) };
    const assessment = assess(kind, seen, record, { now: 0, settleMs: 0 });
    record = assessment.record;
    return assessment.pods.map(({ unjudged }) => unjudged.join());
  };
}

describe("a field that a profile neither maps nor ignores", () => {
  const base = cluster({ size: 2 });
  const [first, second] = [podOf(base, "bus-1"), podOf(base, "bus-2")];

  it("is not judged for the pods that are older than its change, and a revert turns that round", () => {
    const look = looker(NATS);
    assert.deepEqual(look(base, first), [""]);
    const changed = cluster({ size: 2, pod: { novel: 1 } });
    assert.deepEqual(look(changed, first), ["spec.pod.novel"]);
    assert.deepEqual(look(changed, first, second), ["spec.pod.novel", ""]);
    assert.deepEqual(look(base, first, second), ["", "spec.pod.novel"]);
  });

  it("is none of the size, the version, an ignored path, or the servers' config", () => {
    const look = looker(NATS);
    look(base, first);
    const spec = { size: 5, version: "2.2.0", novel: 1, natsConfig: { debug: true } };
    const ignore = { "undrift.dev/rollout-ignore": "spec.novel" };
    assert.deepEqual(look(cluster(spec, ignore), first), [""]);
    assert.deepEqual(look(cluster(spec), first), ["spec.novel"]);
  });

  it("concerns only the pods that it can reach", () => {
    const look = looker(RAY);
    const ray = (gpu, head) =>
      cluster({
        headGroupSpec: head,
        workerGroupSpecs: [{ groupName: "cpu" }, { groupName: "gpu", ...gpu }],
      });
    const pods = ["headgroup", "cpu", "gpu"].map((group) => {
      const pod = podOf(base, group);
      return { ...pod, metadata: { ...pod.metadata, labels: { "ray.io/group": group } } };
    });
    look(ray({}, { size: 1 }), ...pods);
    assert.deepEqual(look(ray({ novel: 1, replicas: 4, scaleStrategy: { a: 1 } }, { size: 2 }), ...pods), [
      "spec.headGroupSpec",
      "",
      "spec.workerGroupSpecs[gpu].novel",
    ]);
  });

  it("is the whole spec at first sight, if the profile has no fields and a pod is older than the last write", () => {
    const [generic] = parseProfiles([{ apiVersion: "example.io/v1", kind: "Queue" }]).map(profileKind);
    const managedFields = [
      { manager: "helm", time: new Date(5000).toISOString(), fieldsV1: { "f:spec": {} } },
    ];
    const written = (generation) => ({ ...base, metadata: { ...base.metadata, generation, managedFields } });
    const newer = podOf(base, "bus-2", "newer", 9000);
    assert.deepEqual(looker(generic)(written(2), first, newer), ["spec", ""]);
    assert.deepEqual(looker(generic)(written(1), first, newer), ["", ""]);
  });
});
