import assert from "node:assert/strict";
import { Engine } from "../../../agent/engine/engine";
import { createLog } from "../../../shared/util/log";

describe("a standby", () => {
  it("leaves the election to start afresh once it has seen 20,000 deletions", () => {
    const settings = { ownNamespace: "undrift-system", podName: "undrift-1", electLeader: true };
    const { watches, leaderElector } = new Engine(
      { credentials: {} },
      settings,
      createLog("error", "text", () => {}),
    );
    const pod = { apiVersion: "v1", kind: "Pod", namespace: "jobs", name: "one", uid: "1" };
    const comeAndGo = () => {
      watches.objectChanged.emit(undefined, pod, "event");
      watches.objectChanged.emit(pod, undefined, "event");
    };
    for (let n = 1; n < 20_000; n++) comeAndGo();
    assert.equal(leaderElector.role, "standby");
    comeAndGo();
    assert.equal(leaderElector.role, "deposed");
  });
});
