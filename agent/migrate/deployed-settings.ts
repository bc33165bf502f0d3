import type { StringMap } from "../../shared/kube/objects";
import type { Predecessor } from "./predecessor";

export type Fields = Record<string, unknown>;

export interface LabelSelector {
  matchLabels?: StringMap;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface PolicyPeer {
  podSelector?: LabelSelector;
  namespaceSelector?: LabelSelector;
}

export interface NetworkRules {
  ingress?: { from?: PolicyPeer[] }[];
  egress?: { to?: PolicyPeer[] }[];
}

/** How a predecessor is deployed, as read from the cluster or from its chart's values. */
export interface DeployedSettings {
  labels: StringMap;
  annotations: StringMap;
  podSpec: Fields;
  replicas?: number;
  accountAnnotations?: StringMap;
  network?: NetworkRules;
  monitor?: { labels?: StringMap; interval?: string; scrapeTimeout?: string };
  /** What else was found, and has no equal. */
  unmatched: string[];
}

export interface DeployedPredecessor extends Predecessor {
  deployed?: DeployedSettings;
}

export function selects(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: StringMap,
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const label = labels[key];
      const isMet = label !== undefined && (values?.length ? values.includes(label) : true);
      return isMet === (operator === "In" || operator === "Exists");
    })
  );
}

/** Whether a setting says nothing: it is absent, off, or holds only such settings. */
export function isBlank(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return !value;
  return (value as Fields).enabled === false || Object.values(value).every(isBlank);
}
