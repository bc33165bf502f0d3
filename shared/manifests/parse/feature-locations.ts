import { featureOf, knownDomainOf } from "../../features/domains";
import { FEATURES } from "../../features/index";
import { groupOf, type ObjectRef, OWN_ANNOTATIONS } from "../../kube/objects";
import { podTemplatePath } from "../../kube/workloads";
import type { Path } from "../../util/values";
import { isRecord, valueAt } from "../../util/values";
import { apiGroupOf } from "./annotation-blocks";
import type { Manifest } from "./manifest";

/** The annotations of an object or of its pod template, with those keys that are ours. */
export interface MetadataBlock {
  path: Path;
  keys: string[];
}

/** A line of a manifest at which the live state of some features is shown. */
export interface FeatureLocation {
  line: number;
  /** The features that the text here asks for. */
  features: string[];
  /** False if the manifest asks for no feature. The line is then used only if the object has findings. */
  declared: boolean;
}

/** The object's own block comes first, as Reloader reads it first. */
export function metadataBlocksOf(manifest: Manifest): MetadataBlock[] {
  const template = podTemplatePath(manifest.value);
  const paths = template ? [OWN_ANNOTATIONS, [...template, ...OWN_ANNOTATIONS]] : [OWN_ANNOTATIONS];
  return paths.flatMap((path) => {
    const annotations = valueAt(manifest.value, path);
    const keys = isRecord(annotations) ? Object.keys(annotations).filter(knownDomainOf) : [];
    return keys.length > 0 ? { path, keys } : [];
  });
}

const cache = new WeakMap<Manifest, readonly [FeatureLocation, ...FeatureLocation[]]>();

/** Never empty. The first is the manifest's main location. */
export function featureLocationsOf(manifest: Manifest): readonly [FeatureLocation, ...FeatureLocation[]] {
  const locations = cache.get(manifest) ?? findLocations(manifest);
  cache.set(manifest, locations);
  return locations;
}

function findLocations(manifest: Manifest): [FeatureLocation, ...FeatureLocation[]] {
  const lineOf = (path: Path): number => manifest.spanOf(path).start.line;
  const blocks = metadataBlocksOf(manifest).map(({ path, keys }) => ({
    line: lineOf(path),
    features: [...new Set(keys.flatMap((key) => featureOf(key) ?? []))],
    declared: true,
  }));
  const [first, ...rest] = blocks;
  const firstLine = manifest.span.start.line;
  const feature = featureOfKind(manifest);
  if (feature) return [{ line: firstLine, features: [feature], declared: true }, ...blocks];
  return first ? [first, ...rest] : [{ line: firstLine, features: [], declared: false }];
}

/** The location that asks for a feature, or else the main one. */
export function locationOfFeature(
  locations: readonly [FeatureLocation, ...FeatureLocation[]],
  feature: string | undefined,
): FeatureLocation {
  return locations.find((location) => location.features.some((asked) => asked === feature)) ?? locations[0];
}

function featureOfKind({ value }: Manifest): string | undefined {
  const isOfKind = ({ apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">): boolean =>
    kind === value.kind && groupOf(apiVersion) === apiGroupOf(value);
  return FEATURES.find(({ kinds }) => kinds?.some(isOfKind))?.name;
}
