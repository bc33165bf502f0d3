import type { LintRule } from "../../features/common/lint";
import { lintReloadEffect } from "../../features/reload/lint-effect";
import { builtInProfileOf } from "../../features/rollout/lint-effect";
import { partialPodSpec } from "../../features/rollout/model/partial-pod-spec";

/** The agent reloads an operator's resource as a workload with the pod spec that its profile gives. */
export const lintOwnerReloads: LintRule = (manifest) => {
  const profile = builtInProfileOf(manifest);
  if (!profile) return [];
  const spec = { template: { spec: partialPodSpec(profile, manifest) } };
  return lintReloadEffect({ kind: "Deployment", metadata: manifest.metadata, spec });
};
