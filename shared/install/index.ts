// The extension imports this module only when Install or Uninstall runs.

export { readChartAssets } from "./chart/assets";
export { toPreview, toYaml } from "./chart/render";
export { describeInstall, install, planInstall, renderChecked } from "./install";
export { PreflightError } from "./preflight/permissions";
export { planUninstall, uninstall, WHAT_REMAINS } from "./uninstall";
