// All that installs and uninstalls, as one module that the extension can load when it is asked to.

export { readChartAssets as readBlueprint } from "./chart/assets";
export { toPreview, toYaml } from "./chart/render";
export { describeInstall, install, planInstall, renderChecked } from "./install";
export { Refusal } from "./preflight/permissions";
export { planUninstall, uninstall, WHAT_REMAINS } from "./uninstall";
