import { stringify } from "yaml";
import { FieldIndex } from "../../../shared/features/trigger/fields/field-facts";
import { filledBy } from "../../../shared/features/trigger/fields/parameters";
import { readSensor, type Trigger } from "../../../shared/features/trigger/spec/sensor";
import { groupOf } from "../../../shared/kube/objects";
import type { PolicyRule } from "../../../shared/kube/rbac";
import type { Resource } from "../../../shared/kube/resources";
import { isLiteral, type RawObject, textAt } from "../../../shared/manifests/parse/manifest";
import { entryOf } from "../../../shared/util/maps";
import { printable } from "../../../shared/util/printable";

type Type = Pick<Resource, "apiVersion" | "kind">;

interface Need extends Type {
  verbs: string[];
  /** Undefined for the Sensor's own. */
  namespace?: string | typeof EVERYWHERE;
  name?: string;
}

/** What a Sensor's ServiceAccount must be allowed, and sentences on what the manifest does not show. */
export interface Needs {
  needs: Need[];
  notes: string[];
}

export interface Account {
  name: string;
  namespace: string | undefined;
  /** Whether a manifest of it exists already. */
  isDeclared: boolean;
}

const EVERYWHERE = Symbol("everywhere");
const RBAC = "rbac.authorization.k8s.io";

/** Undefined for a Sensor that has errors. */
export function needsOf(sensor: RawObject): Needs | undefined {
  const index = new FieldIndex();
  const { spec } = readSensor(sensor, index);
  if (!spec) return undefined;
  const keys = index
    .all()
    .flatMap(({ reads }) =>
      reads ? { apiVersion: "v1", kind: reads.kind, name: reads.name, verbs: ["get"] } : [],
    );
  const writes = spec.triggers
    .flatMap((trigger) => [trigger, trigger.deadLetter ?? []].flat())
    .map(needsOfTrigger);
  return {
    needs: [...writes.flatMap(({ needs }) => needs), ...keys],
    notes: writes.flatMap(({ notes }) => notes),
  };
}

function needsOfTrigger({ name, type, action, parameters, labelPolicy }: Trigger): Needs {
  if (!type.writes) return { needs: [], notes: [] };
  const write = action && type.writes(action.spec);
  const isFilled = (...path: string[]): boolean =>
    filledBy(write?.parameters ?? [])(path) ||
    filledBy(parameters)([type.name, "source", "resource", ...path]);
  const [apiVersion, kind] = [write?.object?.apiVersion, write?.object?.kind];
  if (
    !write ||
    !isLiteral(apiVersion) ||
    !isLiteral(kind) ||
    isFilled("kind") ||
    filledBy(parameters)([type.name, "operation"])
  )
    return {
      needs: [],
      notes: [`Add a rule for the trigger ${name}, whose write is known only when it fires.`],
    };

  const isEverywhere = isFilled("metadata", "namespace");
  const verbs = labelPolicy && !write.verbs.includes("delete") ? [...write.verbs, "get"] : write.verbs;
  const namespace = isEverywhere ? EVERYWHERE : textAt(write.object, "metadata", "namespace");
  const objectName = isFilled("metadata", "name") ? undefined : textAt(write.object, "metadata", "name");
  return {
    // RBAC cannot limit a create to a name.
    needs: verbs.map((verb) => ({
      apiVersion,
      kind,
      namespace,
      verbs: [verb],
      name: verb === "create" ? undefined : objectName,
    })),
    notes: isEverywhere
      ? [`The trigger ${name} takes its namespace from an event, so its rule holds in all of them.`]
      : [],
  };
}

/** YAML documents, each after a `---`. `resolve` gives undefined for a kind that no cluster could be asked about. */
export async function rolesFor(
  { needs, notes }: Needs,
  account: Account,
  resolve: (type: Type) => Promise<Resource | undefined>,
): Promise<string> {
  const comments = new Set(notes);
  const rulesByPlace = new Map<Need["namespace"], Map<string, PolicyRule>>();
  for (const { apiVersion, kind, verbs, name, namespace = account.namespace } of needs) {
    const resource = await resolve({ apiVersion, kind });
    const plural = resource?.plural ?? guessPlural(kind);
    if (!resource)
      comments.add(
        `No cluster confirmed that ${kind} is namespaced, or that its plural is ${plural}. Check with kubectl api-resources.`,
      );
    const rules = entryOf(
      rulesByPlace,
      resource?.namespaced === false ? EVERYWHERE : namespace,
      () => new Map(),
    );
    const target = {
      apiGroups: [groupOf(apiVersion)],
      resources: [plural],
      ...(name && { resourceNames: [name] }),
    };
    const rule: PolicyRule = entryOf(rules, JSON.stringify(target), () => ({ ...target, verbs: [] }));
    rule.verbs = [...new Set([...rule.verbs, ...verbs])];
  }

  const { name, namespace } = account;
  const objects: object[] = account.isDeclared
    ? []
    : [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } }];
  for (const [place, rules] of rulesByPlace) {
    const kind = place === EVERYWHERE ? "ClusterRole" : "Role";
    // Outside its own namespace, the account's name alone may be taken.
    const roleName = place === namespace || !namespace ? name : `${namespace}-${name}`;
    const metadata = { name: roleName, namespace: place === EVERYWHERE ? undefined : place };
    const isUnplaced = !namespace && place !== undefined;
    if (isUnplaced) comments.add("In each binding, replace NAMESPACE with the Sensor's namespace.");
    objects.push(
      { apiVersion: `${RBAC}/v1`, kind, metadata, rules: [...rules.values()] },
      {
        apiVersion: `${RBAC}/v1`,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: RBAC, kind, name: roleName },
        subjects: [{ kind: "ServiceAccount", name, namespace: isUnplaced ? "NAMESPACE" : namespace }],
      },
    );
  }
  const heading = Array.from(comments, (comment) => `# ${printable(comment).replace(/\s/g, " ")}\n`).join("");
  return objects
    .map((object, index) => `---\n${index === 0 ? heading : ""}${stringify(object, { version: "1.1" })}`)
    .join("");
}

function guessPlural(kind: string): string {
  return `${kind
    .toLowerCase()
    .replace(/(?<![aeiou])y$/, "ie")
    .replace(/(?:s|x|ch)$/, "$&e")}s`;
}
