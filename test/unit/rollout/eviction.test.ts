import assert from "node:assert/strict";
import { attemptAfterFailure, Evictor } from "../../../agent/replace/eviction";
import { availableAt, readPod } from "../../../shared/features/common/replace/pod";
import { ApiError, ConnectionError } from "../../../shared/kube/errors";
import { cluster, podOf, withState } from "./fixtures";

const running = podOf(cluster({}), "bus-1", "uid-1", 100_000);
const pod = readPod(running);

describe("an eviction", () => {
  it("names the pod's UID, in the version that the server takes", async () => {
    const sentTo = (minor) => {
      const evictor = new Evictor({
        client: { getPath: async () => ({ minor }) },
        writer: { send: async (write) => write },
      });
      return evictor.evict(pod, {});
    };
    const [old, recent] = await Promise.all([sentTo("21+"), sentTo("22")]);
    assert.deepEqual(
      [old.body.apiVersion, recent.body.apiVersion, recent.expect],
      ["policy/v1beta1", "policy/v1", { uid: "uid-1" }],
    );
  });

  const budget = (retryAfter) =>
    new ApiError(429, { message: "it would violate the pod's disruption budget" }, retryAfter);
  const REPLIES = [
    ["a budget", budget(), 1, "DisruptionBudget", 5, false],
    ["a budget, for the third time", budget(), 3, "DisruptionBudget", 20, false],
    ["a budget, for the tenth time", budget(), 10, "DisruptionBudget", 60, false],
    ["a budget that names a time", budget("10"), 1, "DisruptionBudget", 10, false],
    ["a rate limit", new ApiError(429, {}, "2"), 1, "Throttled", 2, false],
    ["a conflict", new ApiError(409, {}), 1, "Conflict", 1, false],
    ["a webhook", new ApiError(403, { message: "denied" }), 1, "EvictionRefused", 60, false],
    ["a server error", new ApiError(500, {}), 1, "EvictionRefused", 60, true],
    ["a gateway", new ApiError(504, {}), 1, "RequestFailed", 1, true],
    ["a lost connection", new ConnectionError("reset"), 2, "RequestFailed", 2, true],
  ];
  for (const [cause, error, failures, reason, seconds, isInDoubt] of REPLIES) {
    it(`that fails on ${cause} is sent again after ${seconds} s`, () => {
      const { refusal, inDoubtUntil } = attemptAfterFailure({ outcome: "failed", error }, pod, failures, 0);
      assert.deepEqual(
        [refusal.reason, refusal.until / 1000, inDoubtUntil > 0],
        [reason, seconds, isInDoubt],
      );
    });
  }
});

describe("a pod", () => {
  it("is available once it has been ready, with no restart, for long enough", () => {
    const containerStatuses = [
      { restartCount: 1, state: { running: { startedAt: new Date(200_000).toISOString() } } },
    ];
    const restarted = { ...running, status: { ...running.status, containerStatuses } };
    const terminating = { ...running, metadata: { ...running.metadata, deletionTimestamp: "soon" } };
    const pods = [running, restarted, terminating, withState(running, "unready", 0)];
    assert.deepEqual(
      pods.map((one) => availableAt(readPod(one), 10_000)),
      [111_000, 211_000, Infinity, Infinity],
    );
  });

  it("does not count once it has finished, or if it has no controller", () => {
    assert.equal(readPod({ ...running, status: { phase: "Failed" } }), undefined);
    assert.equal(
      readPod({ ...running, metadata: { name: "stray", ownerReferences: [{ uid: "owner" }] } }),
      undefined,
    );
  });
});
