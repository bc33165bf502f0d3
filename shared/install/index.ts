// The extension imports this module only when Install or Uninstall runs.

export { readChartAssets } from "./chart/assets";
export { toYaml } from "./chart/render";
export { describeInstall, install, planInstall, previewInstall, renderChecked } from "./install";
export { PreflightError } from "./preflight/permissions";
export { waitUntilReady } from "./readiness";
export { planUninstall, uninstall, WHAT_REMAINS } from "./uninstall";
