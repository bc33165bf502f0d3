import * as v from "valibot";
import { groupOf, spellResource } from "./objects";

/** A rule of a Role or a ClusterRole. */
export const PolicyRule = v.looseObject({
  apiGroups: v.optional(v.array(v.string())),
  resources: v.optional(v.array(v.string())),
  resourceNames: v.optional(v.array(v.string())),
  nonResourceURLs: v.optional(v.array(v.string())),
  verbs: v.array(v.string()),
});
export type PolicyRule = v.InferOutput<typeof PolicyRule>;

/** One thing that a user must be allowed to do, as an access review takes it. */
export interface Permission {
  verb: string;
  group?: string;
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  /** In place of a resource. */
  path?: string;
}

export function permissionOn(
  type: { apiVersion: string; plural: string },
  verb: string,
  namespace?: string,
  name?: string,
): Permission {
  return { verb, group: groupOf(type.apiVersion), resource: type.plural, namespace, name };
}

/** What a user needs in order to create these rules. Kubernetes lets users grant only what they hold. */
export function permissionsToGrant(
  rules: readonly PolicyRule[],
  namespace: string | undefined,
): Permission[] {
  return rules.flatMap(({ verbs, apiGroups = [], resources = [], resourceNames, nonResourceURLs = [] }) =>
    verbs.flatMap((verb) => [
      ...nonResourceURLs.map((path) => ({ verb, path })),
      ...apiGroups.flatMap((group) =>
        resources.flatMap((entry) => {
          const [resource, subresource] = entry.split("/");
          return (resourceNames ?? [undefined]).map((name) => ({
            verb,
            group,
            resource,
            subresource,
            namespace,
            name,
          }));
        }),
      ),
    ]),
  );
}

/** One line for each resource and place: `create, patch on deployments.apps in undrift-system`. */
export function describePermissions(needs: readonly Permission[]): string[] {
  const verbs = new Map<string, Set<string>>();
  for (const { verb, group, resource, subresource, namespace, path } of needs) {
    const what = spellResource(resource ?? "", group, subresource);
    const where = path ?? `${what} in ${namespace ?? "the whole cluster"}`;
    verbs.set(where, (verbs.get(where) ?? new Set<string>()).add(verb));
  }
  return Array.from(verbs, ([where, set]) => `${[...set].join(", ")} on ${where}`);
}
