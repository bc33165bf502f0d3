import { Argument } from "commander";
import { findKind } from "../../../shared/client/cluster/kinds";
import { type ActionTarget, targetOf } from "../../../shared/client/status/target";
import type { ObjectRef } from "../../../shared/kube/objects";
import type { ClientFactory } from "./client-factory";
import { CommandLineError } from "./command-line-error";
import { type CommonOptions, namespaceOption } from "./options";

/** An object as the user typed it, before discovery has resolved its kind. */
export interface KindAndName {
  kind: string;
  name: string;
}

export type TargetArgs = [object?: KindAndName];

export const TARGET_ARGUMENT = new Argument(
  "[KIND/NAME]",
  "The object. Without one, the target is the namespace of -n, or else the whole agent",
).argParser(parseKindAndName);

export const TARGET_NAMESPACE = namespaceOption("The object's namespace, or the namespace to act on");

/** `KIND NAME` arrives here as `KIND/NAME`, if the argument's own name starts with `KIND`. */
export function parseKindAndName(text: string): KindAndName {
  const [kind, name, extra] = text.split("/");
  if (!kind || !name || extra !== undefined) throw new CommandLineError(`"${text}" is not KIND/NAME`);
  return { kind, name };
}

export async function resolveTarget(
  object: KindAndName | undefined,
  namespace: string | undefined,
  clients: ClientFactory,
): Promise<ActionTarget> {
  if (!object) return namespace ? { type: "namespace", namespace } : { type: "agent" };
  const { apiVersion, kind, namespaced } = await findKind(clients.cluster, object.kind);
  if (namespaced && !namespace)
    throw new CommandLineError(`Say which namespace holds ${kind} ${object.name}, with -n`);
  return targetOf({ apiVersion, kind, ...(namespaced && { namespace }), name: object.name });
}

/** For a command that acts on one object, and never on a namespace or the whole agent. */
export async function resolveObject(
  object: KindAndName,
  namespace: string | undefined,
  clients: ClientFactory,
): Promise<ObjectRef> {
  const target = await resolveTarget(object, namespace, clients);
  if (target.type !== "object") throw new CommandLineError("Name a workload, such as deployment/web");
  return target.object;
}

/** The command that ends a pause, for the cluster and the agents that these options lead to. */
export function resumeCommand(
  target: ActionTarget,
  { kubeconfig, context, agentNamespace, agent, as }: CommonOptions,
): string {
  const object = target.type === "object" ? target.object : undefined;
  const namespace = target.type === "namespace" ? target.namespace : object?.namespace;
  const flags = Object.entries({ kubeconfig, context, "agent-namespace": agentNamespace, agent, as });
  return [
    "undrift",
    "resume",
    ...(object ? [`${object.kind.toLowerCase()}/${object.name}`] : []),
    ...(namespace ? ["-n", namespace] : []),
    ...flags.flatMap(([flag, value]) => (value ? `--${flag}=${value}` : [])),
  ]
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}
