import * as v from "valibot";
import { splitList } from "../../util/text";

const AgentDeployment = v.object({
  metadata: v.object({ namespace: v.string() }),
  spec: v.object({
    template: v.object({
      spec: v.object({ containers: v.array(v.object({ args: v.optional(v.array(v.string()), []) })) }),
    }),
  }),
});

interface Duty {
  home: string;
  features: string[];
  /** Empty for the whole cluster. */
  namespaces: string[];
}

/** The namespaces of the `running` agents that write where a `planned` one would. Both are Deployments. */
export function overlapping(planned: readonly unknown[], running: readonly unknown[]): string[] {
  const ours = planned.flatMap(dutyOf);
  return running
    .flatMap(dutyOf)
    .filter((other) => ours.some((one) => collide(one, other)))
    .map(({ home }) => home);
}

function dutyOf(deployment: unknown): Duty[] {
  const result = v.safeParse(AgentDeployment, deployment);
  if (!result.success) return [];
  const { metadata, spec } = result.output;
  const args = spec.template.spec.containers.flatMap((container) => container.args);
  const list = (flag: string): string[] =>
    args.flatMap((arg) => (arg.startsWith(flag) ? splitList(arg.slice(flag.length)) : []));
  if (args.includes("--dry-run")) return [];
  return [{ home: metadata.namespace, features: list("--features="), namespaces: list("--namespaces=") }];
}

function collide(a: Duty, b: Duty): boolean {
  const share = (these: string[], those: string[]): boolean => these.some((one) => those.includes(one));
  const isEverywhere = a.namespaces.length === 0 || b.namespaces.length === 0;
  return share(a.features, b.features) && (isEverywhere || share(a.namespaces, b.namespaces));
}
