import { DEFAULT_AGENT_NAMESPACE } from "../../shared/protocol/endpoint";

export { UsageError } from "./usage-error";

export const USAGE = `Usage: undrift COMMAND [flags]

  status [-n NS]              What is current and what is not, problems first
  status --watch              The same, and again at each change
  explain KIND/NAME [-n NS]   Everything that the agent knows about one object
  rates                       The agent's requests, and other clients' busiest objects
  rates --cluster             Every client's requests by verb and resource, from the API server
  rates --audit-log FILE...   Each client's requests, objects and verbs. FILE is - for standard input
  rates --count NS/ACCOUNT    Print FlowSchemas that make --cluster show a ServiceAccount's rate
  resync [TARGET] [--wait]    Have the agent read the target again and reconcile it
  pause [TARGET]              Stop the agent's writes to the target
  resume [TARGET]             List what is waiting, then let the agent write again
  check PATH...               Check manifests in files and folders, with no cluster. PATH is - for standard input
  plan                        What taking over from Reflector, Reloader and Argo Events would do
  install [--values=FILE]     Install or upgrade the agent, after showing its manifests
  install --output=FILE       Save the manifests, and change no cluster
  uninstall                   Remove the agent, and leave mirrors and workloads as they are

A TARGET is KIND/NAME -n NS for an object, -n NS for a namespace, or nothing for the whole agent.

  --format=text|json          For check, also sarif
  --context=NAME              By default the kubeconfig's current context
  --kubeconfig=PATH           By default KUBECONFIG, or ~/.kube/config
  --agent-namespace=NS,...    Where the agent runs, by default ${DEFAULT_AGENT_NAMESPACE}. Several are shown as one
  --observe                   Use no installed agent: run one here that reads the cluster and writes nothing
  --namespaces=NS,...         Those to observe, or to read Events in if you may not port-forward
  --agent=ws://HOST:PORT      Read the agent's stream there, with no port-forward
  --timeout=DURATION          How long resync --wait waits, by default 60s
  --over=DURATION             How long rates --cluster measures, by default 10s
  --client=TEXT               For rates --audit-log, the users and programs whose names contain it
  --yes                       Install or uninstall without asking
  --help, --version
`;

/** What `install` and `uninstall` were asked to do. */
export interface Invocation {
  agentNamespace?: string;
  valuesFile?: string;
  outputFile?: string;
  yes?: boolean;
}
