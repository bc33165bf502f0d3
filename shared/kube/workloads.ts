import { isRecord, type Path, valueAt } from "../util/values";

/** Every kind that has a pod template and that Undrift can restart. */
export const WORKLOAD_API_VERSIONS = {
  Deployment: "apps/v1",
  StatefulSet: "apps/v1",
  DaemonSet: "apps/v1",
  CronJob: "batch/v1",
  Job: "batch/v1",
  Rollout: "argoproj.io/v1alpha1",
  DeploymentConfig: "apps.openshift.io/v1",
} as const;
export type WorkloadKind = keyof typeof WORKLOAD_API_VERSIONS;

export const WORKLOAD_KINDS = Object.keys(WORKLOAD_API_VERSIONS) as readonly WorkloadKind[];

export function isWorkloadKind(kind: unknown): kind is WorkloadKind {
  return typeof kind === "string" && Object.hasOwn(WORKLOAD_API_VERSIONS, kind);
}

/** A Deployment, a StatefulSet or a DaemonSet: the workloads whose pods Kubernetes itself keeps running. */
export function isAppsKind(kind: unknown): boolean {
  return isWorkloadKind(kind) && WORKLOAD_API_VERSIONS[kind] === "apps/v1";
}

/** Whether a new template starts no rollout of a DeploymentConfig. With no list of triggers, it starts one. */
export function lacksConfigTrigger(spec: unknown): boolean {
  const triggers = valueAt(spec, ["triggers"]);
  return Array.isArray(triggers) && !triggers.some((one) => valueAt(one, ["type"]) === "ConfigChange");
}

/** Where a workload keeps its pod template. The second is a CronJob's. */
const POD_TEMPLATE_PATHS: readonly Path[] = [
  ["spec", "template"],
  ["spec", "jobTemplate", "spec", "template"],
];

/** A SealedSecret has a `spec.template` too, but only a pod template has a `spec` in it. */
export function podTemplatePath(object: unknown): Path | undefined {
  return POD_TEMPLATE_PATHS.find((path) => isRecord(valueAt(object, [...path, "spec"])));
}
