import assert from "node:assert/strict";
import { HourHistory } from "../../../agent/observe/history";
import { RequestMeter } from "../../../agent/observe/request-meter";

describe("the agent's own requests", () => {
  it("keep a row for one namespace's account and object, however many another has", () => {
    const meter = new RequestMeter(new HourHistory());
    const send = (namespace, name) =>
      meter.record({
        verb: "get",
        resource: "pods",
        status: 200,
        as: `system:serviceaccount:${namespace}:${name}`,
        cause: { apiVersion: "v1", kind: "Pod", namespace, name },
      });
    for (let index = 0; index < 1000; index++) send("noisy", `n${index % 100}`);
    send("quiet", "one");

    const { requests, causes } = meter.rates();
    assert.deepEqual(
      requests.slice(20).map(({ identity, total }) => [identity, total]),
      [
        ["system:serviceaccount:noisy:(others)", 800],
        ["system:serviceaccount:quiet:one", 1],
      ],
    );
    assert.equal(causes.at(-1).object.namespace, "quiet");
  });
});
