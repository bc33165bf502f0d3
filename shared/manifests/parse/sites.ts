import { FEATURES } from "../../features/index";
import { groupOf, type ObjectRef, OWN_ANNOTATIONS } from "../../kube/objects";
import { podTemplatePath } from "../../kube/workloads";
import type { Path } from "../../util/values";
import { isRecord, valueAt } from "../../util/values";
import { familyOf, featureOf } from "./families";
import type { Manifest } from "./manifest";
import { apiGroupOf } from "./shapes";

/** A block of annotations that holds at least one of ours. */
export interface AnnotationBlock {
  path: Path;
  keys: string[];
}

/** A place in a manifest where its live state belongs. */
export interface Site {
  line: number;
  /** The features that the text here asks for. */
  features: string[];
  /** False for the place on a manifest that asks for nothing, which is used only if it has findings. */
  declared: boolean;
}

/** The object's own block comes first, as Reloader reads it first. */
export function annotationBlocks(manifest: Manifest): AnnotationBlock[] {
  const template = podTemplatePath(manifest.value);
  const paths = template ? [OWN_ANNOTATIONS, [...template, ...OWN_ANNOTATIONS]] : [OWN_ANNOTATIONS];
  return paths.flatMap((path) => {
    const annotations = valueAt(manifest.value, path);
    const keys = isRecord(annotations) ? Object.keys(annotations).filter(familyOf) : [];
    return keys.length > 0 ? { path, keys } : [];
  });
}

const known = new WeakMap<Manifest, readonly [Site, ...Site[]]>();

/** Never empty. The first is the manifest's main site. */
export function sitesOf(manifest: Manifest): readonly [Site, ...Site[]] {
  const sites = known.get(manifest) ?? findSites(manifest);
  known.set(manifest, sites);
  return sites;
}

function findSites(manifest: Manifest): [Site, ...Site[]] {
  const lineOf = (path: Path): number => manifest.spanOf(path).start.line;
  const blocks = annotationBlocks(manifest).map(({ path, keys }) => ({
    line: lineOf(path),
    features: [...new Set(keys.flatMap((key) => featureOf(key) ?? []))],
    declared: true,
  }));
  const [first, ...rest] = blocks;
  const head = manifest.span.start.line;
  const feature = featureOfKind(manifest);
  if (feature) return [{ line: head, features: [feature], declared: true }, ...blocks];
  return first ? [first, ...rest] : [{ line: head, features: [], declared: false }];
}

/** The site that speaks for a feature. */
export function siteFor(sites: readonly [Site, ...Site[]], feature: string | undefined): Site {
  return sites.find((site) => site.features.some((asked) => asked === feature)) ?? sites[0];
}

function featureOfKind({ value }: Manifest): string | undefined {
  const isOfKind = ({ apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">): boolean =>
    kind === value.kind && groupOf(apiVersion) === apiGroupOf(value);
  return FEATURES.find(({ kinds }) => kinds?.some(isOfKind))?.name;
}
