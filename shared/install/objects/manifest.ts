import type { ObjectRef, StringMap } from "../../kube/objects";
import { VERSION } from "../../util/version";
import { type Values, ValuesError } from "../chart/values";

export const MANAGED_BY = "app.kubernetes.io/managed-by";
export const INSTALLER = "undrift-install";

/** The name of the Deployment, its ServiceAccount and its Service. */
export const AGENT_NAME = "undrift";

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: StringMap; annotations?: StringMap };
  [field: string]: unknown;
}

/** One file of `dist/`, compressed and cut up. */
export interface PackedFile {
  name: string;
  /** The SHA-256 of the joined parts. */
  digest: string;
  parts: { configMap: string; key: string; content: Buffer }[];
}

/** The chart's files that say what is installed. The templates are mirrored in this folder. */
export interface ChartAssets {
  values: string;
  rbac: string;
  viewer: string;
  unpack: string;
  /** The path of the agent on this machine. */
  program: string;
  bundle: readonly PackedFile[];
}

/** One Deployment, which has a namespace to itself. */
export interface AgentSpec extends Pick<Values, "namespaces" | "args" | "env" | "envFrom"> {
  component: "agent" | "triggers";
  namespace: string;
  features: string[];
}

export interface Rendering {
  blueprint: ChartAssets;
  values: Values;
  agent: AgentSpec;
}

export function agentsFor(values: Values, namespace: string): AgentSpec[] {
  const { namespaces, args, env, envFrom } = values;
  const features = (["reflect", "reload", "rollout"] as const).filter((name) => values.features[name]);
  const agents: AgentSpec[] = [];
  if (features.length > 0)
    agents.push({ component: "agent", namespace, features, namespaces, args, env, envFrom });
  if (values.triggers.enabled) agents.push(triggersAgent(values, namespace));
  if (agents.length === 0) throw new ValuesError("Every feature is off, so there is nothing to install.");
  return agents;
}

function triggersAgent({ triggers, namespaces: inherited }: Values, agentNamespace: string): AgentSpec {
  const namespace = triggers.namespace || `${agentNamespace.replace(/-system$/, "")}-triggers`;
  const namespaces = triggers.namespaces.length > 0 ? triggers.namespaces : inherited;
  if (namespaces.length === 0)
    throw new ValuesError(
      "The value triggers.namespaces must list the namespaces whose ServiceAccounts Sensors may act as.",
    );
  if (namespace === agentNamespace)
    throw new ValuesError("The value triggers.namespace must not be the agent's namespace.");
  if (namespaces.includes(namespace) || namespaces.includes(agentNamespace))
    throw new ValuesError(
      "The value triggers.namespaces must not hold a namespace of Undrift's, or a Sensor could act as the agent.",
    );
  const { args } = triggers;
  return { component: "triggers", namespace, features: ["trigger"], namespaces, args, env: [], envFrom: [] };
}

export function selectorOf({ agent }: Rendering): StringMap {
  return { "app.kubernetes.io/name": "undrift", "app.kubernetes.io/component": agent.component };
}

export function labelsOf(rendering: Rendering): StringMap {
  const own = { ...selectorOf(rendering), "app.kubernetes.io/version": VERSION, [MANAGED_BY]: INSTALLER };
  return { ...rendering.values.commonLabels, ...own };
}

/** An object in the agent's namespace. */
export function owned(
  rendering: Rendering,
  apiVersion: string,
  kind: string,
  name: string,
  fields = {},
): Manifest {
  const metadata = { name, namespace: rendering.agent.namespace, labels: labelsOf(rendering) };
  return { apiVersion, kind, metadata, ...fields };
}

export function refTo({ apiVersion, kind, metadata: { namespace, name } }: Manifest): ObjectRef {
  return { apiVersion, kind, ...(namespace && { namespace }), name };
}

/** Leaves out what the chart's `with` leaves out. */
export function withoutEmpty(fields: Record<string, object | string>): Record<string, object | string> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => Object.keys(value).length > 0));
}
