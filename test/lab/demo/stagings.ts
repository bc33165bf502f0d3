import { count } from "../../../shared/util/text";

import { dataOf } from "../builders";
import { ADMIN } from "../control-plane";
import { applyFile, samplePath } from "../samples";
import type { Scene } from "../scene";
import { runTool } from "../tools";
import { eventually } from "../wait";
import { editValue } from "./files";
import { breakCertificate, correctCertificate } from "./staged-change";
import { say } from "./terminal";

const LISTENING_MS = 5000;

/** What each key does. A change is made in the sample's file, so that the editor shows it. */
export function stagings(scene: Scene) {
  return [
    { key: "1", title: "Freeze the agent's connection, and change the mirrored Secret", run: staleMirror },
    { key: "2", title: "Change the ConfigMaps of two Deployments", run: changeConfig },
    { key: "3", title: "Change the NatsCluster's memory limit", run: changeMemory },
    { key: "r", title: "Let Undrift roll the NatsCluster's outdated pods", run: optIn },
    { key: "4", title: "Delete a tenant, which fires the Sensor", run: removeTenant },
    { key: "5", title: "Ask the audit log who writes", run: countWrites },
    {
      key: "6",
      title: "Give 30 workloads a bad certificate, staged through a canary",
      run: breakCertificate,
    },
    { key: "f", title: "Correct that certificate", run: correctCertificate },
    { key: "7", title: "Change the workloads of an overlay and a chart behind their backs", run: editLive },
  ].map(({ run, ...staging }) => ({ ...staging, run: () => run(scene) }));
}

async function staleMirror({ lab, agent, workspace }: Scene) {
  const passwordIn = async (namespace) => dataOf(await lab.kube.get(`Secret ${namespace}/database`)).password;
  const [old, start] = [await passwordIn("platform"), Date.now()];
  agent.relay.freeze();
  editValue(samplePath(1, workspace), "database", ["stringData", "password"], raised(1));
  say("The connection is dead but still open, so the agent has not heard of the new password.");
  await eventually(async () => {
    const passwords = await Promise.all(["platform", "team-a", "team-b", "team-c"].map(passwordIn));
    if (passwords.includes(old)) throw new Error("a mirror has the old password.");
  });
  say(`The mirrors are right again after ${Math.round((Date.now() - start) / 1000)} s, with no restart.`);
}

function changeConfig({ workspace }: Scene) {
  editValue(samplePath(2, workspace), "web-settings", ["data", "theme"], raised(1));
  editValue(samplePath(2, workspace), "nginx", ["data", "proxy-body-size"], raised(1));
  say("Both ConfigMaps change. In 2-silent-reload.yaml, each Deployment's lens says what follows, and why.");
}

function changeMemory({ workspace }: Scene) {
  editValue(samplePath(3, workspace), "bus", ["spec", "pod", "resources", "limits", "memory"], raised(256));
  say(
    "The spec changes, and the operator leaves its pods as they are. See the lens in 3-outdated-pods.yaml.",
  );
}

function optIn({ workspace }: Scene) {
  editValue(
    samplePath(3, workspace),
    "bus",
    ["metadata", "annotations", "undrift.dev/rollout"],
    () => '"true"',
  );
  say("Outdated pods are now evicted one at a time. Each new one must stay ready for a while first.");
}

async function removeTenant({ lab, workspace }: Scene) {
  await applyFile(lab.kube, samplePath(4, workspace));
  await lab.kube.delete("ConfigMap tenants/acme");
  say("ConfigMap tenants/acme is deleted.");
  await lab.kube.gone("PersistentVolume acme");
  await lab.kube.gone("SearchIndex acme");
  say("The Sensor has deleted PersistentVolume acme and SearchIndex acme, as its own ServiceAccount.");
}

async function countWrites({ lab, agent }: Scene) {
  say(`Reading the audit log for ${LISTENING_MS / 1000} s.`);
  const mark = await lab.audit.mark();
  const own = await lab.audit.writesDuring(agent, LISTENING_MS);
  const busy = await mark.writes(ADMIN, { userAgent: "busy-controller" });
  say(`busy-controller sent ${count(busy.length, "write")}, and Undrift sent ${count(own.length, "write")}.`);
}

/** Raises the last number in a value, or gives it one. */
function raised(step: number) {
  return (value: string) =>
    value.replace(/\d+(?=\D*$)|(?=["']?$)/, (number) => String(Number(number) + step));
}

async function editLive({ kubeconfig }: Scene) {
  const set = (...args) => runTool("kubectl", ["set", ...args, "--namespace=prod"], kubeconfig);
  await set("resources", "deployment/prod-api", "--limits=memory=256Mi");
  await set("image", "deployment/hello-greeter", "greeter=example.com/greeter:2.1");
  say("A limit and an image have changed. See 7-overlays/prod/memory.yaml and 8-chart/values.yaml.");
}
