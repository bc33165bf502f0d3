import { randomBytes } from "node:crypto";
import { ARGO } from "../cluster/trigger/helpers";
import { allow, configMap, eventually, manifest } from "../lab";
import { startUndrift } from "./contender";

const RBAC = "rbac.authorization.k8s.io";

export async function eventSources({ stage, report }) {
  const push = {
    version: "v1",
    resource: "configmaps",
    namespace: "home",
    eventTypes: ["ADD", "UPDATE", "DELETE"],
  };
  for (const object of [
    manifest("v1", "ServiceAccount", "home/default"),
    manifest(`${RBAC}/v1`, "Role", "home/reader", { rules: [allow("list watch", "configmaps")].flat() }),
    manifest(`${RBAC}/v1`, "RoleBinding", "home/reader", {
      roleRef: { apiGroup: RBAC, kind: "Role", name: "reader" },
      subjects: [{ kind: "ServiceAccount", name: "default", namespace: "home" }],
    }),
  ]) {
    await stage.kube.create(object);
  }
  await stage.create(20, (n) =>
    configMap(`home/large-${n}`, { value: randomBytes(450_000).toString("hex") }),
  );
  await stage.create(40, (n) =>
    manifest(ARGO, "EventSource", `home/source-${n}`, { spec: { resource: { push } } }),
  );

  const agent = await startUndrift(stage);
  const sources = await eventually(
    async () => {
      const all = await stage.kube.list("EventSource", { namespace: "home" });
      return all.every(({ status }) => status) && all;
    },
    { timeout: 600_000 },
  );
  await agent.idle();
  report("40 EventSources on 18 MB of ConfigMaps", agent.name, {
    "peak MB": agent.peakMb,
    "CPU s": agent.cpuMs / 1000,
    running: sources.filter(({ status }) => status.conditions.every((one) => one.status === "True")).length,
  });
}
