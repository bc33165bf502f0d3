import { join } from "node:path";
import { stageChart } from "../../../scripts/package-chart";
import { readChartAssets } from "../../../shared/install/chart/assets";
import { HELM_PACKING } from "../../../shared/install/chart/bundle";
import { deployment, PROJECT_ROOT, temporaryDirectory } from "../../lab";
import { buildOnce } from "../../lab/build";
import { runProgram } from "../../lab/tools";

export const RESTRICTED = { labels: { "pod-security.kubernetes.io/enforce": "restricted" } };
export const PAUSED_AT = "deployment.reloader.stakater.com/paused-at";

/** The chart with its bundle. `asShipped` also compresses it as well as the archive does, which takes a while. */
export async function bundledChart({ asShipped = false } = {}) {
  await buildOnce();
  const assets = await readChartAssets(PROJECT_ROOT, { ...HELM_PACKING, ...(!asShipped && { quality: 5 }) });
  return {
    assets,
    chart: stageChart(assets, join(temporaryDirectory("chart"), "undrift")),
  };
}

export function undrift(kubeconfig: string, ...args: string[]) {
  return runProgram(process.execPath, [join(PROJECT_ROOT, "dist/cli.js"), ...args], kubeconfig);
}

/** A Deployment that a change of the ConfigMap `settings` restarts. */
export function reloading(name: string, annotations = {}) {
  return deployment(name, {
    annotations: { "configmap.reloader.stakater.com/reload": "settings", ...annotations },
  });
}
