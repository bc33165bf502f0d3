import { featureOf } from "../../features/domains";
import { FEATURES } from "../../features/index";
import type { ObjectRef } from "../../kube/objects";
import { OWN_ANNOTATIONS } from "../../kube/objects";
import { podTemplatePath } from "../../kube/workloads";
import type { Path } from "../../util/values";
import { valueAt } from "../../util/values";
import { type AnnotationBlock, annotationBlocksOf, isKustomizeFile } from "../parse/annotation-blocks";
import type { FeatureLocation } from "../parse/feature-locations";
import { type Manifest, textAt } from "../parse/manifest";
import type { Placement } from "../render/layout";

/** A block of annotations that ends up on other objects than the manifest's own. */
export interface IndirectLocation extends FeatureLocation {
  /** Empty in a chart's template, whose lines are only scanned. */
  path: Path;
  keys: string[];
  /**
   * Which objects get the annotations: the Secret that the manifest makes, other objects that it makes, the
   * workloads among its resources, or what a release of its chart installs.
   */
  appliesTo: "secret" | "made" | "resources" | "released";
}

const cache = new WeakMap<Manifest, IndirectLocation[]>();

/** Cached, because it walks the whole manifest and is called at each change in the cluster. */
export function indirectLocationsOf(manifest: Manifest): IndirectLocation[] {
  const locations =
    cache.get(manifest) ?? findLocations(manifest).filter(({ features }) => features.length > 0);
  cache.set(manifest, locations);
  return locations;
}

function findLocations(manifest: Manifest): IndirectLocation[] {
  const location = (
    line: number,
    path: Path,
    keys: string[],
    appliesTo: IndirectLocation["appliesTo"],
  ): IndirectLocation => {
    const asked = new Set(keys.flatMap((key) => featureOf(key) ?? []));
    // Of a kustomization's resources, only the workloads are known.
    if (appliesTo === "resources") {
      for (const { name, actsOnWorkloads } of FEATURES) if (!actsOnWorkloads) asked.delete(name);
    }
    return { line, path, keys, appliesTo, features: [...asked], declared: true };
  };
  const [first] = manifest.templateKeys;
  if (first) {
    const keys = manifest.templateKeys.map(({ key }) => key);
    return [location(first.span.start.line, [], keys, "released")];
  }
  return (manifest.isValid ? annotationBlocksOf(manifest.value) : []).flatMap((block) => {
    const { path, annotations } = block;
    const appliesTo = targetOf(manifest.value, block);
    return appliesTo
      ? location(manifest.spanOf(path).start.line, path, Object.keys(annotations), appliesTo)
      : [];
  });
}

function targetOf(
  object: Manifest["value"],
  { path, type }: AnnotationBlock,
): IndirectLocation["appliesTo"] | undefined {
  if (type === "secret-template") return "secret";
  if (type === "own") {
    return object.kind === "ExternalSecret" && !valueAt(object, ["spec", "target", "template"])
      ? "secret"
      : undefined;
  }
  if (isKustomizeFile(object)) return type === "common" ? "resources" : undefined;
  if (object.kind === undefined) return type === "helm-values" ? "released" : undefined;
  if (object.kind === "ApplicationSet") return undefined;
  const isOwnTemplate = path.join() === [...(podTemplatePath(object) ?? []), ...OWN_ANNOTATIONS].join();
  return ["helm-values", "common", "operator"].includes(type) && !isOwnTemplate ? "made" : undefined;
}

/** The Secret of a Certificate, an ExternalSecret or a SealedSecret, in each way that it is applied. */
export function secretsOf({ value, writtenRef }: Manifest, placement: Placement): ObjectRef[] {
  if (!writtenRef) return [];
  const name = secretNameOf(value, "");
  const applied = name ? placement.within(writtenRef, name) : placement.of(writtenRef);
  return applied.map((ref) => ({ ...ref, apiVersion: "v1", kind: "Secret" }));
}

export function secretNameOf(issuer: unknown, ownName: string): string {
  return textAt(issuer, "spec", "secretName") ?? textAt(issuer, "spec", "target", "name") ?? ownName;
}
