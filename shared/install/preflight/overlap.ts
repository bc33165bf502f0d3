import * as v from "valibot";
import { splitList } from "../../util/text";
import { AgentDeployment } from "../objects/agent-deployment";

interface AgentScope {
  agentNamespace: string;
  features: string[];
  /** Empty for the whole cluster. */
  namespaces: string[];
}

/** The namespaces of the `running` agents that write where a `planned` one would. Both are Deployments. */
export function overlapping(planned: readonly unknown[], running: readonly unknown[]): string[] {
  const ours = planned.flatMap(scopeOf);
  return running
    .flatMap(scopeOf)
    .filter((other) => ours.some((one) => scopesOverlap(one, other)))
    .map(({ agentNamespace }) => agentNamespace);
}

function scopeOf(deployment: unknown): AgentScope[] {
  const result = v.safeParse(AgentDeployment, deployment);
  if (!result.success) return [];
  const { metadata, spec } = result.output;
  const args = spec.template.spec.containers.flatMap((container) => container.args);
  const list = (flag: string): string[] =>
    args.flatMap((arg) => (arg.startsWith(flag) ? splitList(arg.slice(flag.length)) : []));
  if (args.includes("--dry-run")) return [];
  return [
    { agentNamespace: metadata.namespace, features: list("--features="), namespaces: list("--namespaces=") },
  ];
}

function scopesOverlap(a: AgentScope, b: AgentScope): boolean {
  const share = (these: string[], those: string[]): boolean => these.some((one) => those.includes(one));
  const isEverywhere = a.namespaces.length === 0 || b.namespaces.length === 0;
  return share(a.features, b.features) && (isEverywhere || share(a.namespaces, b.namespaces));
}
