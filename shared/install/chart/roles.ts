import * as v from "valibot";
import { parse, parseAllDocuments } from "yaml";
import { Rule } from "../../kube/rbac";
import { AGENT_NAME, labelsOf, type Manifest, owned, type Rendering } from "../objects/manifest";

export const RBAC_GROUP = "rbac.authorization.k8s.io";

export const WithRules = v.object({ rules: v.array(Rule) });
const RuleSet = v.object({
  ...WithRules.entries,
  metadata: v.object({
    labels: v.object({ for: v.string(), where: v.picklist(["cluster", "watched", "own"]) }),
  }),
});

/** The agent's account, and the rules of `rbac.yaml` that its features need, each where it is needed. */
export function renderRoles(rendering: Rendering): Manifest[] {
  const { blueprint, values, agent } = rendering;
  const wanted = ["every", ...agent.features, ...(values.ha.enabled ? ["ha"] : [])];
  const sets = parseAllDocuments(blueprint.rbac).map((document) => v.parse(RuleSet, document.toJS()));
  const rulesIn = (where: string): Rule[] => {
    const rules = sets
      .filter(({ metadata: { labels } }) => labels.where === where && wanted.includes(labels.for))
      .flatMap((set) => set.rules)
      .flatMap((rule) => (values.dryRun ? readingPartOf(rule) : rule));
    return [...new Map(rules.map((rule) => [JSON.stringify(rule), rule])).values()];
  };

  const watched = [...rulesIn("watched"), ...(agent.component === "agent" ? values.rbac.extraRules : [])];
  const everywhere = [...rulesIn("cluster"), ...(agent.namespaces.length === 0 ? watched : [])];
  const viewer = v.parse(WithRules, parse(blueprint.viewer)).rules;
  const name = `undrift:${agent.namespace}`;
  const labels = labelsOf(rendering);
  const account = [{ kind: "ServiceAccount", name: AGENT_NAME, namespace: agent.namespace }];
  return [
    owned(rendering, "v1", "ServiceAccount", AGENT_NAME),
    ...grant({ name, labels }, everywhere, account),
    ...agent.namespaces.flatMap((namespace) => grant({ name, namespace, labels }, watched, account)),
    ...grant({ name: AGENT_NAME, namespace: agent.namespace, labels }, rulesIn("own"), account),
    ...grant({ name: "undrift-viewer", namespace: agent.namespace, labels }, viewer, values.rbac.viewers),
  ];
}

function readingPartOf(rule: Rule): Rule[] {
  const verbs = rule.verbs.filter((verb) => ["get", "list", "watch"].includes(verb));
  return verbs.length > 0 ? [{ ...rule, verbs }] : [];
}

function grant(
  metadata: Manifest["metadata"],
  rules: readonly Rule[],
  subjects: readonly object[],
): Manifest[] {
  const apiVersion = `${RBAC_GROUP}/v1`;
  const kind = metadata.namespace ? "Role" : "ClusterRole";
  const roleRef = { apiGroup: RBAC_GROUP, kind, name: metadata.name };
  const binding = { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects };
  return [{ apiVersion, kind, metadata, rules }, ...(subjects.length > 0 ? [binding] : [])];
}
