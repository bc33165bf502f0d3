import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AGENT_POD_SELECTOR, DEFAULT_STATUS_PORT, STATUS_PORT_NAME } from "../../shared/protocol/endpoint";
import { Agent } from "./agent";
import { isReady, manifest } from "./builders";
import type { Rights } from "./identities";
import { parseManifests } from "./kube";
import { writeKubeconfig } from "./kubeconfig";
import { uniqueName } from "./names";
import { PROJECT_ROOT } from "./paths";
import { freePort } from "./ports";
import { FaultProxy } from "./proxy";
import { Relay } from "./relay";
import { eventually } from "./wait";

export interface AgentOptions extends Rights {
  flags?: string[];
  /** Its POD_NAMESPACE. By default a new one, and so a new ledger. */
  namespace?: string;
  /** Puts a `FaultProxy` behind its relay, as `agent.proxy`. */
  proxy?: boolean;
  env?: Record<string, string>;
  nodeFlags?: string[];
}

/** The rules of the chart's rbac.yaml, which the lab gives an agent by default. */
export function agentRules() {
  const manifests = parseManifests(readFileSync(join(PROJECT_ROOT, "agent/deploy/rbac.yaml"), "utf8"));
  return manifests.flatMap(({ rules }) => rules);
}

/** Sets up all that an agent has in a real cluster, and a relay, but does not start it. */
export async function installAgent(lab, options: AgentOptions) {
  const { flags = [], nodeFlags = [], env = {}, rules = agentRules(), namespaces } = options;
  const namespace = options.namespace ?? (await lab.namespace("undrift"));
  await lab.ensureNamespace(namespace);
  const identity = await lab.serviceAccount(`${namespace}/undrift`, { rules, namespaces });

  const { port, tls, directory } = lab.controlPlane;
  const { goawayChance } = lab.controlPlane.options;
  const proxy = options.proxy ? await new FaultProxy(port, tls, goawayChance).start() : undefined;
  const relay = await new Relay(proxy?.port ?? port).start();
  const podName = uniqueName("undrift");
  const credentials = { ...identity.credentials, server: relay.server };
  const kubeconfig = writeKubeconfig(join(directory, `${podName}.kubeconfig`), credentials);
  const [probePort, statusPort] = [await freePort(), await freePort()];

  const pod = await lab.kube.create(agentPod(`${namespace}/${podName}`));
  lab.node.forward(pod, DEFAULT_STATUS_PORT, statusPort);
  const network = { relay, proxy, probePort, statusPort };
  const agent = new Agent({ namespace, podName, identity, kubeconfig, flags, nodeFlags, env, ...network });
  lab.defer(async () => {
    await agent.kill();
    relay.stop();
    proxy?.stop();
    await lab.kube.delete(pod);
  });
  await eventually(async () => isReady(await lab.kube.get(pod)));
  return agent;
}

/** The Pod by which clients find the agent. The process itself runs beside the lab. */
function agentPod(name: string) {
  const ports = [{ name: STATUS_PORT_NAME, containerPort: DEFAULT_STATUS_PORT }];
  return manifest("v1", "Pod", name, {
    labels: Object.fromEntries([AGENT_POD_SELECTOR.split("=")]),
    spec: {
      serviceAccountName: "undrift",
      automountServiceAccountToken: false,
      containers: [{ name: "undrift", image: "example.invalid/undrift", ports }],
    },
  });
}
