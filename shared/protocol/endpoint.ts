/** Where a client looks for the agent unless it is told otherwise. */
export const DEFAULT_AGENT_NAMESPACE = "undrift-system";
export const AGENT_POD_SELECTOR = "app.kubernetes.io/name=undrift";
export const DEFAULT_STATUS_PORT = 9091;

/** The name of the container port that tells a client where the stream is, if not on the default port. */
export const STATUS_PORT_NAME = "status";

/** On an agent's pod: the namespaces of the installation's other agents, as a JSON list. The chart sets it. */
export const OTHER_AGENTS = "undrift.dev/other-agents";

/** The ConfigMap in which `undrift install` lists what it has installed. */
export const INSTALL_RECORD = "undrift-install";
