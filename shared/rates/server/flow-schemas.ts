import * as v from "valibot";
import { stringify } from "yaml";
import { qualifiedName } from "../../kube/objects";
import { listOf } from "../../util/text";

export interface Account {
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
type Side = keyof typeof VERBS;

/** Precedence 1 is reserved for the schema named `exempt`. */
const FIRST_FREE_PRECEDENCE = 2;
const MAX_NAME_LENGTH = 253;

/** Reads `NAMESPACE/NAME`, or the user name that an audit log shows. */
export function parseAccount(text: string): Account | undefined {
  const spelling = /^(?:system:serviceaccount:)?([a-z0-9][a-z0-9-]*)[/:]([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)$/;
  const [, namespace, name] = spelling.exec(text.trim()) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** The metrics name only the schema, so its name says whom it counts. A namespace has no dot. */
export function countedBy(schemaName: string): { account: Account; side: Side } | undefined {
  const [, side, namespace, name] = /^undrift\.(reads|writes)\.([^.]+)\.(.+)$/.exec(schemaName) ?? [];
  if (!namespace || !name) return undefined;
  return { account: { namespace, name }, side: side === "reads" ? "reads" : "writes" };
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
  account: Account,
  existing: readonly FlowSchema[],
  apiVersion: string,
): CountingPlan {
  const matching = existing
    .filter((schema) => !countedBy(schema.metadata.name) && !isDangling(schema))
    .filter((schema) => rulesFor(account, schema).length > 0)
    .sort(inMatchingOrder);
  const present = matching.find((schema) => takesEveryResource(account, schema));
  if (!present) throw new Error(`no FlowSchema takes all requests of ${qualifiedName(account)}`);

  const { matchingPrecedence, priorityLevelConfiguration } = present.spec;
  const flowSchemas = (["reads", "writes"] as const).map((side) => ({
    apiVersion,
    kind: "FlowSchema",
    ...countingSchema(account, side, present),
  }));
  if (flowSchemas.some(({ metadata }) => metadata.name.length > MAX_NAME_LENGTH)) {
    throw new Error(`the name ${qualifiedName(account)} is too long to be part of a FlowSchema's name`);
  }
  const ahead = matching.slice(0, matching.indexOf(present));
  const overtaken = ahead.some((schema) => flowSchemas.some((ours) => inMatchingOrder(ours, schema) < 0));
  if (overtaken || matchingPrecedence <= FIRST_FREE_PRECEDENCE) {
    throw new Error(
      `there is no free matchingPrecedence just below that of the FlowSchema ${present.metadata.name} (${matchingPrecedence}), so counting ${qualifiedName(account)} could change its priority; use an audit log`,
    );
  }
  return {
    replaces: present.metadata.name,
    priorityLevel: priorityLevelConfiguration.name,
    ahead: ahead.map(({ metadata }) => metadata.name),
    flowSchemas,
  };
}

export function countingYaml(account: Account, plan: CountingPlan): string {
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

function countingSchema({ namespace, name }: Account, side: Side, present: FlowSchema) {
  const { matchingPrecedence, priorityLevelConfiguration, distinguisherMethod } = present.spec;
  const takesPaths = rulesFor({ namespace, name }, present).some(({ nonResourceRules }) =>
    nonResourceRules.some(({ verbs, nonResourceURLs }) => isAll(verbs) && isAll(nonResourceURLs)),
  );
  const rule = {
    subjects: [{ kind: "ServiceAccount", serviceAccount: { namespace, name } }],
    resourceRules: [
      { verbs: VERBS[side], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true },
    ],
    ...(side === "reads" && takesPaths && { nonResourceRules: [{ verbs: ["get"], nonResourceURLs: ["*"] }] }),
  };
  return {
    metadata: { name: `undrift.${side}.${namespace}.${name}` },
    spec: {
      matchingPrecedence: matchingPrecedence - 1,
      priorityLevelConfiguration,
      distinguisherMethod,
      rules: [rule],
    },
  };
}

type Ranked = { metadata: { name: string }; spec: { matchingPrecedence: number } };

function inMatchingOrder(a: Ranked, b: Ranked): number {
  return (
    a.spec.matchingPrecedence - b.spec.matchingPrecedence || (a.metadata.name < b.metadata.name ? -1 : 1)
  );
}

/** The API server passes over a schema whose priority level does not exist. */
function isDangling({ status }: FlowSchema): boolean {
  return status?.conditions?.some((one) => one.type === "Dangling" && one.status === "True") ?? false;
}

function rulesFor({ namespace, name }: Account, schema: FlowSchema): FlowSchema["spec"]["rules"] {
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

function takesEveryResource(account: Account, schema: FlowSchema): boolean {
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
