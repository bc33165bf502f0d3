// The entry point that new-feature.test.ts bundles.
export { completionsAt, describeHelp, helpAt } from "../../../extension/authoring/help";
export { ANNOTATIONS } from "../../../shared/features/annotation-help";
export { diagnose } from "../../../shared/manifests/lint/lint";
export { indirectLocationsOf } from "../../../shared/manifests/match/indirect-locations";
export { featureLocationsOf } from "../../../shared/manifests/parse/feature-locations";
export { parseManifests } from "../../../shared/manifests/parse/parse";
