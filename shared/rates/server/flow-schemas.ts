import * as v from "valibot";
import { stringify } from "yaml";
import { qualifiedName } from "../../kube/objects";
import { listOf } from "../../util/text";

export interface ServiceAccountRef {
  namespace: string;
  name: string;
}

const Names = v.optional(v.array(v.string()), []);
const Named = v.optional(v.object({ name: v.string() }));

export const FlowSchema = v.object({
  metadata: v.object({ name: v.string() }),
  spec: v.object({
    matchingPrecedence: v.number(),
    priorityLevelConfiguration: v.object({ name: v.string() }),
    distinguisherMethod: v.optional(v.object({ type: v.string() })),
    rules: v.optional(
      v.array(
        v.object({
          subjects: v.array(
            v.object({
              user: Named,
              group: Named,
              serviceAccount: v.optional(v.object({ namespace: v.string(), name: v.string() })),
            }),
          ),
          resourceRules: v.optional(
            v.array(
              v.object({
                verbs: Names,
                apiGroups: Names,
                resources: Names,
                namespaces: Names,
                clusterScope: v.optional(v.boolean()),
              }),
            ),
            [],
          ),
          nonResourceRules: v.optional(v.array(v.object({ verbs: Names, nonResourceURLs: Names })), []),
        }),
      ),
      [],
    ),
  }),
  status: v.optional(
    v.object({ conditions: v.optional(v.array(v.object({ type: v.string(), status: v.string() }))) }),
  ),
});
export type FlowSchema = v.InferOutput<typeof FlowSchema>;

const VERBS = {
  reads: ["get", "list", "watch"],
  writes: ["create", "update", "patch", "delete", "deletecollection"],
};
type VerbGroup = keyof typeof VERBS;

/** Precedence 1 is reserved for the schema named `exempt`. */
const FIRST_FREE_PRECEDENCE = 2;
const MAX_NAME_LENGTH = 253;

/** Reads `NAMESPACE/NAME`, or the user name that an audit log shows. */
export function parseServiceAccount(text: string): ServiceAccountRef | undefined {
  const pattern = /^(?:system:serviceaccount:)?([a-z0-9][a-z0-9-]*)[/:]([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)$/;
  const [, namespace, name] = pattern.exec(text.trim()) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** The metrics give only a FlowSchema's name, so the name holds the account. A namespace cannot contain a dot. */
export function parseCountingSchemaName(
  schemaName: string,
): { account: ServiceAccountRef; verbGroup: VerbGroup } | undefined {
  const [, verbGroup, namespace, name] = /^undrift\.(reads|writes)\.([^.]+)\.(.+)$/.exec(schemaName) ?? [];
  if (!namespace || !name) return undefined;
  return { account: { namespace, name }, verbGroup: verbGroup === "reads" ? "reads" : "writes" };
}

export interface CountingPlan {
  /** The schema that takes the account's requests today. */
  replaces: string;
  priorityLevel: string;
  /** Schemas that come first for some of its requests, such as leader election. Those are not counted. */
  ahead: string[];
  flowSchemas: object[];
}

/**
 * Two schemas that take the account's reads and writes just ahead of the schema that has them today, and send
 * them to the same priority level. So no request changes its level.
 */
export function planCounting(
  account: ServiceAccountRef,
  existing: readonly FlowSchema[],
  apiVersion: string,
): CountingPlan {
  const matching = existing
    .filter((schema) => !parseCountingSchemaName(schema.metadata.name) && !isDangling(schema))
    .filter((schema) => rulesFor(account, schema).length > 0)
    .sort(inMatchingOrder);
  const current = matching.find((schema) => takesEveryResource(account, schema));
  if (!current) throw new Error(`no FlowSchema takes all requests of ${qualifiedName(account)}`);

  const { matchingPrecedence, priorityLevelConfiguration } = current.spec;
  const flowSchemas = (["reads", "writes"] as const).map((verbGroup) => ({
    apiVersion,
    kind: "FlowSchema",
    ...countingSchema(account, verbGroup, current),
  }));
  if (flowSchemas.some(({ metadata }) => metadata.name.length > MAX_NAME_LENGTH)) {
    throw new Error(`the name ${qualifiedName(account)} is too long to be part of a FlowSchema's name`);
  }
  const ahead = matching.slice(0, matching.indexOf(current));
  const overtaken = ahead.some((schema) => flowSchemas.some((ours) => inMatchingOrder(ours, schema) < 0));
  if (overtaken || matchingPrecedence <= FIRST_FREE_PRECEDENCE) {
    throw new Error(
      `there is no free matchingPrecedence just below that of the FlowSchema ${current.metadata.name} (${matchingPrecedence}), so counting ${qualifiedName(account)} could change its priority; use an audit log`,
    );
  }
  return {
    replaces: current.metadata.name,
    priorityLevel: priorityLevelConfiguration.name,
    ahead: ahead.map(({ metadata }) => metadata.name),
    flowSchemas,
  };
}

export function countingYaml(account: ServiceAccountRef, plan: CountingPlan): string {
  const { replaces, priorityLevel, ahead, flowSchemas } = plan;
  const comments = [
    `These make the API server count the requests of the ServiceAccount ${qualifiedName(account)}.`,
    `They keep its priority level, ${priorityLevel}, which it has from the FlowSchema ${replaces}.`,
    ...(ahead.length > 0 ? [`Not counted: what ${listOf(ahead, ahead.length)} takes first.`] : []),
    "Start with `kubectl apply -f FILE`, and stop with `kubectl delete -f FILE`.",
  ];
  // Kubernetes reads YAML 1.1, in which a namespace named `no` needs quotes.
  const documents = flowSchemas.map((schema) => stringify(schema, { version: "1.1" }));
  return `${comments.map((line) => `# ${line}\n`).join("")}${documents.join("---\n")}`;
}

function countingSchema({ namespace, name }: ServiceAccountRef, verbGroup: VerbGroup, current: FlowSchema) {
  const { matchingPrecedence, priorityLevelConfiguration, distinguisherMethod } = current.spec;
  const takesPaths = rulesFor({ namespace, name }, current).some(({ nonResourceRules }) =>
    nonResourceRules.some(({ verbs, nonResourceURLs }) => isAll(verbs) && isAll(nonResourceURLs)),
  );
  const rule = {
    subjects: [{ kind: "ServiceAccount", serviceAccount: { namespace, name } }],
    resourceRules: [
      { verbs: VERBS[verbGroup], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true },
    ],
    ...(verbGroup === "reads" &&
      takesPaths && { nonResourceRules: [{ verbs: ["get"], nonResourceURLs: ["*"] }] }),
  };
  return {
    metadata: { name: `undrift.${verbGroup}.${namespace}.${name}` },
    spec: {
      matchingPrecedence: matchingPrecedence - 1,
      priorityLevelConfiguration,
      distinguisherMethod,
      rules: [rule],
    },
  };
}

type OrderedSchema = { metadata: { name: string }; spec: { matchingPrecedence: number } };

function inMatchingOrder(a: OrderedSchema, b: OrderedSchema): number {
  return (
    a.spec.matchingPrecedence - b.spec.matchingPrecedence || (a.metadata.name < b.metadata.name ? -1 : 1)
  );
}

/** The API server ignores a schema whose priority level does not exist. */
function isDangling({ status }: FlowSchema): boolean {
  return status?.conditions?.some((one) => one.type === "Dangling" && one.status === "True") ?? false;
}

function rulesFor({ namespace, name }: ServiceAccountRef, schema: FlowSchema): FlowSchema["spec"]["rules"] {
  const users = ["*", `system:serviceaccount:${namespace}:${name}`];
  const groups = [
    "*",
    "system:authenticated",
    "system:serviceaccounts",
    `system:serviceaccounts:${namespace}`,
  ];
  return schema.spec.rules.filter(({ subjects }) =>
    subjects.some(
      ({ user, group, serviceAccount }) =>
        (user && users.includes(user.name)) ||
        (group && groups.includes(group.name)) ||
        (serviceAccount?.namespace === namespace && ["*", name].includes(serviceAccount.name)),
    ),
  );
}

function takesEveryResource(account: ServiceAccountRef, schema: FlowSchema): boolean {
  return rulesFor(account, schema).some(({ resourceRules }) =>
    resourceRules.some(
      ({ verbs, apiGroups, resources, namespaces, clusterScope }) =>
        clusterScope && [verbs, apiGroups, resources, namespaces].every(isAll),
    ),
  );
}

function isAll(names: readonly string[]): boolean {
  return names.includes("*");
}
