import { FEATURES } from "../../features/index";
import type { ObjectRef } from "../../kube/objects";
import { OWN_ANNOTATIONS } from "../../kube/objects";
import { podTemplatePath } from "../../kube/workloads";
import type { Path } from "../../util/values";
import { valueAt } from "../../util/values";
import { featureOf } from "../parse/families";
import { type Manifest, textAt } from "../parse/manifest";
import { type Block, blocksOf, isKustomizeFile } from "../parse/shapes";
import type { Site } from "../parse/sites";
import type { Placement } from "../render/layout";

/** A block of annotations that lands on other objects than the manifest's own. */
export interface IndirectSite extends Site {
  /** Empty in a chart's template, whose lines are only scanned. */
  path: Path;
  keys: string[];
  /**
   * The Secret that the manifest makes, other objects that it makes, the workloads among its resources, or
   * what a release of its chart installs.
   */
  landsOn: "secret" | "made" | "resources" | "released";
}

const known = new WeakMap<Manifest, IndirectSite[]>();

/** Remembered, since it walks the whole manifest and is asked for at each change in the cluster. */
export function indirectSitesOf(manifest: Manifest): IndirectSite[] {
  const sites = known.get(manifest) ?? findSites(manifest).filter(({ features }) => features.length > 0);
  known.set(manifest, sites);
  return sites;
}

function findSites(manifest: Manifest): IndirectSite[] {
  const site = (line: number, path: Path, keys: string[], landsOn: IndirectSite["landsOn"]): IndirectSite => {
    const asked = new Set(keys.flatMap((key) => featureOf(key) ?? []));
    // Of a kustomization's resources, only the workloads are known.
    if (landsOn === "resources") {
      for (const { name, actsOnWorkloads } of FEATURES) if (!actsOnWorkloads) asked.delete(name);
    }
    return { line, path, keys, landsOn, features: [...asked], declared: true };
  };
  const [first] = manifest.templateKeys;
  if (first) {
    const keys = manifest.templateKeys.map(({ key }) => key);
    return [site(first.span.start.line, [], keys, "released")];
  }
  return (manifest.sound ? blocksOf(manifest.value) : []).flatMap((block) => {
    const { path, annotations } = block;
    const landsOn = landingOf(manifest.value, block);
    return landsOn ? site(manifest.spanOf(path).start.line, path, Object.keys(annotations), landsOn) : [];
  });
}

function landingOf(object: Manifest["value"], { path, shape }: Block): IndirectSite["landsOn"] | undefined {
  if (shape === "secret-template") return "secret";
  if (shape === "own") {
    return object.kind === "ExternalSecret" && !valueAt(object, ["spec", "target", "template"])
      ? "secret"
      : undefined;
  }
  if (isKustomizeFile(object)) return shape === "common" ? "resources" : undefined;
  if (object.kind === undefined) return shape === "helm-values" ? "released" : undefined;
  if (object.kind === "ApplicationSet") return undefined;
  const isOwnTemplate = path.join() === [...(podTemplatePath(object) ?? []), ...OWN_ANNOTATIONS].join();
  return ["helm-values", "common", "operator"].includes(shape) && !isOwnTemplate ? "made" : undefined;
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
