import { join } from "node:path";
import type { Scene } from "./scene";
import { runTool, toolPath } from "./tools";

/** Applies the sample overlays with kubectl and installs the sample chart with Helm. Gives the settings that name the tools. */
export async function applyRenderedSamples({ lab, workspace, kubeconfig }: Scene) {
  for (const name of ["prod", "staging"]) {
    await lab.ensureNamespace(name);
    await runTool("kubectl", ["apply", "-k", join(workspace, "7-overlays", name)], kubeconfig);
  }
  const install = ["install", "hello", join(workspace, "8-chart"), "--namespace=prod", "--set=replicas=2"];
  await runTool("helm", install, kubeconfig);
  return {
    "undrift.render.kustomizePath": await toolPath("kustomize"),
    "undrift.render.helmPath": await toolPath("helm"),
  };
}
