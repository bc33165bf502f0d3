import { holds, stepsOf, valueAtPath } from "../../kube/field-path";
import { isRecord } from "../../util/values";
import type { Lint } from "../common/lint";
import type { OwnerLint } from "./annotations";
import { NATS_RESERVED_LABELS } from "./built-in";

export function lintNatsCluster(cluster: unknown): OwnerLint[] {
  const has = (path: string): boolean => {
    const value = valueAtPath(cluster, path);
    return isRecord(value) ? Object.keys(value).length > 0 : Boolean(value);
  };
  const hint = (path: string, code: Lint["code"], message: string): OwnerLint[] => {
    const steps = stepsOf(path).map((step) => (step === "0" ? 0 : step));
    return has(path) ? [{ path: steps, severity: "hint", code, message }] : [];
  };
  const ignored = (path: string, remedy: string): OwnerLint[] =>
    hint(path, "IgnoredByOperator", `nats-operator ignores this${remedy}.`);

  const withoutReloader = holds("spec.pod.enableConfigReload", cluster) ? [] : ["natsConfig", "auth"];
  return [
    ...ignored("spec.template.metadata", "; use spec.pod.labels and spec.pod.annotations"),
    ...(holds("spec.pod", cluster)
      ? ignored("spec.template.spec.containers[0].resources", " beside spec.pod; use spec.pod.resources")
      : []),
    ...NATS_RESERVED_LABELS.flatMap((label) =>
      ignored(`spec.pod.labels.${label}`, ", as it sets that label itself"),
    ),
    ...withoutReloader.flatMap((field) =>
      hint(
        `spec.${field}`,
        "NoConfigReloader",
        `Running servers miss changes to ${field} unless spec.pod.enableConfigReload is true.`,
      ),
    ),
  ];
}

export function lintNatsBudget(budget: unknown): OwnerLint[] {
  if (!holds("spec.selector.matchLabels.nats_cluster", budget)) return [];
  const message =
    "A NatsCluster has no scale subresource, so only a whole number in minAvailable works. This budget would refuse every eviction.";
  const unusable = [
    valueAtPath(budget, "spec.maxUnavailable") !== undefined && "maxUnavailable",
    String(valueAtPath(budget, "spec.minAvailable")).endsWith("%") && "minAvailable",
  ];
  return unusable.flatMap((field) =>
    field ? { path: ["spec", field], severity: "hint" as const, code: "BudgetNeedsScale", message } : [],
  );
}
