import { deployment, secret, useLab } from "../../lab";
import { AUTO, RELOAD_ONLY, sceneIn } from "./scene";

const R = "reflector.v1.k8s.emberstack.com";

describe("reload: a source that does not allow the namespace", () => {
  const lab = useLab();

  it("restarts for a right guess as for a wrong one, also once an allowance is withdrawn", async () => {
    const agent = await lab.startAgent({ flags: RELOAD_ONLY });
    const [scene, vault] = [
      await sceneIn(lab, agent, { labels: { trusted: "yes" } }),
      await lab.namespace("vault"),
    ];
    const annotations = {
      [`${R}/reflection-allowed`]: "true",
      [`${R}/reflection-allowed-namespaces-selector`]: "trusted=yes",
    };
    await lab.kube.apply([
      secret(`${vault}/pin`, { pin: "1234" }),
      secret(`${vault}/lent`, { pin: "1234" }, { annotations }),
    ]);
    const workloads = [];
    for (const [name, source, pin] of [
      ["right", "pin", "1234"],
      ["wrong", "pin", "0000"],
      ["lent", "lent", "1234"],
    ]) {
      const guess = await lab.kube.apply(
        secret(`${scene.ns}/${name}`, { pin }, { annotations: { [`${R}/reflects`]: `${vault}/${source}` } }),
      );
      const workload = deployment(`${scene.ns}/${name}`, { annotations: AUTO, mounts: [guess], replicas: 0 });
      await scene.watched(workload);
      await scene.edit(guess, { pin: "edited" });
      workloads.push(workload);
    }
    const [right, wrong, lent] = workloads;
    await Promise.all([scene.restarted(right), scene.restarted(wrong)]);

    await agent.finding(lent, { reason: "AwaitingMirror" });
    await lab.kube.patch(`Namespace ${scene.ns}`, { metadata: { labels: { trusted: null } } });
    await scene.restarted(lent);
  });
});
