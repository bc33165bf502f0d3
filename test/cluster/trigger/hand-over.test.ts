import assert from "node:assert/strict";
import { manifest, useLab } from "../../lab";
import { undrift } from "../ship/fixtures";
import { ARGO } from "./helpers";

describe("the plan for an EventSource of Argo's", () => {
  const lab = useLab();

  it("says what to change for a Service that selects its pod, and minds no other", async () => {
    const namespace = await lab.namespace("argo");
    const push = { port: "12000", endpoint: "/push", method: "POST" };
    const source = await lab.kube.apply(
      manifest(ARGO, "EventSource", `${namespace}/hooks`, { spec: { webhook: { push } } }),
    );
    const service = (name, selector, targetPort) =>
      manifest("v1", "Service", `${namespace}/${name}`, {
        spec: { selector, ports: [{ port: 80, targetPort }] },
      });
    const argos = service("hooks-eventsource-svc", { "eventsource-name": "hooks" }, 12000);
    argos.metadata.ownerReferences = [
      { apiVersion: ARGO, kind: "EventSource", name: "hooks", uid: source.metadata.uid },
    ];
    const own = service("own", { "eventsource-name": "hooks" }, 12000);
    for (const one of [
      argos,
      own,
      service("metrics", { "eventsource-name": "hooks" }, 7777),
      service("other", { "eventsource-name": "other" }, 12000),
    ])
      await lab.kube.apply(one);
    const planned = async () =>
      JSON.parse((await undrift(lab.kubeconfig, "plan", "--format=json")).stdout).argo.objects.find(
        ({ object }) => object.namespace === namespace,
      );

    const { runnable, obstacles } = await planned();
    assert.deepEqual([runnable, obstacles.length], [false, 1]);
    assert.match(
      obstacles[0],
      /\/own selects .* \[\{"port":80,"targetPort":12000\}\] .* at hooks-eventsource-svc/,
    );
    await lab.kube.delete(own);
    assert.equal((await planned()).runnable, true);
  }).timeout(240_000);
});
