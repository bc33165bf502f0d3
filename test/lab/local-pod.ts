import { mkdirSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { parseQuantity } from "../../shared/kube/quantity";
import { AGENT_POD_SELECTOR, DEFAULT_STATUS_PORT } from "../../shared/protocol/endpoint";
import { Agent } from "./agent";
import { writeKubeconfig } from "./kubeconfig";
import { freePort } from "./ports";
import { Child, temporaryDirectory } from "./processes";
import { Relay } from "./relay";
import { until } from "./wait";

/**
 * Does for one pod what a kubelet would, short of a container: lays out its volumes, gets its account's
 * token and runs its init containers. Gives its container's command line, with paths that lead there.
 */
export async function preparePod(lab, pod, server = lab.kube.credentials.server) {
  const { namespace, name } = pod.metadata;
  const root = temporaryDirectory("pod");
  for (const volume of pod.spec.volumes ?? [])
    await layOut(lab.kube, namespace, volume, join(root, volume.name));

  const account = await lab.kube.pathOf(`ServiceAccount ${namespace}/${pod.spec.serviceAccountName}`);
  const { status } = await lab.kube.request("POST", `${account}/token`, { spec: {} });
  const kubeconfig = writeKubeconfig(join(root, "kubeconfig"), {
    ...lab.kube.credentials,
    server,
    token: status.token,
  });
  const fields = { "metadata.namespace": namespace, "metadata.name": name, "status.podIP": pod.status.podIP };

  const localize = ({ command: [program, ...words], args, env = [], volumeMounts = [], resources }) => {
    if (program !== "node") throw new Error(`Only node can be run here, not ${program}.`);
    const relocate = (word) =>
      volumeMounts.reduce(
        (text, mount) =>
          text.replace(new RegExp(`(?<=^|^--[\\w-]+=)${mount.mountPath}(?=/|$)`), join(root, mount.name)),
        word,
      );
    const variables = Object.fromEntries(
      env.map(({ name, value, valueFrom: { fieldRef, resourceFieldRef } = {} }) => [
        name,
        value ?? (fieldRef ? fields[fieldRef.fieldPath] : limitOf(resources, resourceFieldRef)),
      ]),
    );
    const expand = (word) => word.replace(/\$\((\w+)\)/g, (text, name) => variables[name] ?? text);
    const line = [...words, ...args].map(expand).map(relocate);
    // Node's own flags go into the environment, so that the program comes first.
    const nodeFlags = line.splice(
      0,
      line.findIndex((word) => !word.startsWith("--")),
    );
    return { args: line, env: { KUBECONFIG: kubeconfig, NODE_OPTIONS: nodeFlags.join(" "), ...variables } };
  };
  for (const { args, env } of (pod.spec.initContainers ?? []).map(localize)) {
    await new Child(process.execPath, args, { env }).succeeded();
  }
  return localize(pod.spec.containers[0]);
}

/** Starts the agent that an installation has put in this namespace. Only its addresses are the lab's. */
export async function startInstalledAgent(lab, namespace: string) {
  const pod = await runningPod(lab, namespace, AGENT_POD_SELECTOR);
  const relay = await new Relay(lab.controlPlane.port).start();
  const { args, env } = await preparePod(lab, pod, relay.server);
  const [program, ...flags] = args;
  const [probePort, statusPort] = [await freePort(), await freePort()];
  if (flags.includes("--features=trigger")) flags.push(`--webhook-listen=127.0.0.1:${await freePort()}`);
  lab.node.forward(pod, DEFAULT_STATUS_PORT, statusPort);

  const identity = { user: `system:serviceaccount:${namespace}:${pod.spec.serviceAccountName}` };
  const network = { relay, probePort, statusPort, kubeconfig: env.KUBECONFIG };
  const agent = new Agent({
    namespace,
    podName: pod.metadata.name,
    identity,
    program,
    flags,
    nodeFlags: [],
    env,
    ...network,
  });
  lab.defer(async () => {
    await agent.kill();
    relay.stop();
  });
  await agent.start();
  return agent;
}

export function runningPod(lab, namespace: string, labels: string) {
  return until(async () =>
    (await lab.kube.list("Pod", { namespace, labels })).find(
      ({ metadata, status }) => status.phase === "Running" && !metadata.deletionTimestamp,
    ),
  );
}

/** Without a limit, a kubelet gives what the node has. */
function limitOf({ limits }, { resource, divisor }) {
  const limit = limits?.[resource.replace("limits.", "")] ?? totalmem();
  return String(parseQuantity(limit) / parseQuantity(divisor));
}

async function layOut(kube, namespace: string, volume, directory: string) {
  mkdirSync(directory);
  // The account's own projected volume names a ConfigMap too, which the kubeconfig stands in for.
  if (volume.name.startsWith("kube-api-access")) return;
  for (const { configMap } of volume.projected?.sources ?? [volume]) {
    const { data = {}, binaryData = {} } = configMap
      ? await kube.get(`ConfigMap ${namespace}/${configMap.name}`)
      : {};
    for (const [key, text] of Object.entries(data)) writeFileSync(join(directory, key), text);
    for (const [key, text] of Object.entries(binaryData)) writeFileSync(join(directory, key), text, "base64");
  }
}
