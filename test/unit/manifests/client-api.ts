// The entry point that new-feature.test.ts bundles.
export { completionsAt, describeHelp, helpAt } from "../../../extension/authoring/help";
export { ANNOTATIONS } from "../../../shared/features/annotation-help";
export { diagnose } from "../../../shared/manifests/lint/lint";
export { indirectSitesOf as indirectLocationsOf } from "../../../shared/manifests/match/indirect-sites";
export { parseManifests } from "../../../shared/manifests/parse/parse";
export { sitesOf as featureLocationsOf } from "../../../shared/manifests/parse/sites";
