// All that installs and uninstalls, as one module that the extension can load when it is asked to.

export { readChartAssets as readBlueprint } from "./chart-assets";
export { describeInstall, install, planInstall, renderChecked } from "./install";
export { toPreview, toYaml } from "./render";
export { Refusal } from "./rights";
export { planUninstall, uninstall, WHAT_REMAINS } from "./uninstall";
