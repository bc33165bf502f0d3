import { posix } from "node:path";
import { entryOf } from "../../util/maps";
import { type Path, valueAt } from "../../util/values";
import { type Manifest, type RawObject, textAt } from "../parse/manifest";
import { listAt } from "../render/appliers";
import { KUSTOMIZATION_NAMES } from "../render/kustomization";
import type { ReadFile } from "./fields";

/** A kustomization, or the part of a Flux Kustomization or an Application that adds to one. */
export interface Layer {
  file: string;
  manifest: Manifest;
  /** Where in the manifest the settings are. */
  at: Path;
  /** Where its relative paths start. */
  folder: string;
}

/** Kustomize refuses a circle, but overlays can still multiply the ways to a file. */
const MAX_LAYERS = 20_000;

export function settingOf({ manifest, at }: Layer, ...path: Path): unknown {
  return valueAt(manifest.value, [...at, ...path]);
}

function layerIn(folder: string, read: ReadFile): Layer | undefined {
  for (const file of KUSTOMIZATION_NAMES.map((name) => posix.join(folder, name))) {
    const [manifest] = read(file).documents;
    if (manifest) return { file, manifest, at: [], folder };
  }
  return undefined;
}

/**
 * For each file of a build, the ways to it: each a list of layers in which one that is applied later comes
 * first. `loose` are the resources of a folder that has no kustomization.
 */
export function layersByFile(
  folder: string,
  applier: Layer | undefined,
  loose: readonly string[],
  read: ReadFile,
): Map<string, Layer[][]> {
  const ways = new Map<string, Layer[][]>();
  const pathsIn = (layer: Layer, ...fields: string[]): string[] =>
    fields
      .flatMap((field) => listAt(settingOf(layer, field)))
      .map((name) => posix.join(layer.folder, String(name), "."));
  let count = 0;
  const withComponents = (layer: Layer): Layer[] => {
    const components = ++count > MAX_LAYERS ? [] : pathsIn(layer, "components").reverse();
    return [layer, ...components.flatMap((path) => layerIn(path, read) ?? []).flatMap(withComponents)];
  };
  const visit = (own: Layer[], resources: readonly string[], outer: Layer[]): void => {
    const layers = [...outer, ...own];
    for (const path of [
      ...own.map(({ file }) => file),
      ...resources,
      ...own.flatMap((layer) => pathsIn(layer, "resources", "bases")),
    ]) {
      const inner = count > MAX_LAYERS ? undefined : layerIn(path, read);
      if (inner) visit(withComponents(inner), [], layers);
      else entryOf(ways, path, () => []).push(layers);
    }
  };
  visit(
    [applier, layerIn(folder, read)].flatMap((layer) => (layer ? withComponents(layer) : [])),
    loose,
    [],
  );
  return ways;
}

/** The names that an object has had, from its last to its first, if it came this way. */
export function namesAlong(layers: readonly Layer[], object: RawObject): string[] {
  const names = [textAt(object, "metadata", "name") ?? ""];
  for (const layer of layers) {
    const [prefix = "", suffix = ""] = ["namePrefix", "nameSuffix"].map((field) =>
      textAt(settingOf(layer, field)),
    );
    const name = names.at(-1) ?? "";
    if ((prefix || suffix) && name.startsWith(prefix) && name.endsWith(suffix))
      names.push(name.slice(prefix.length, name.length - suffix.length));
  }
  return names;
}

/** One build may use a base several times. The object's namespace and name tell which way it came. */
export function wayOf(ways: readonly Layer[][], object: RawObject): Layer[] {
  const closeness = (layers: Layer[]): number => {
    const [namespace] = layers.flatMap(
      (layer) => textAt(settingOf(layer, "targetNamespace") ?? settingOf(layer, "namespace")) ?? [],
    );
    const renames = layers.filter(
      (layer) => settingOf(layer, "namePrefix") || settingOf(layer, "nameSuffix"),
    ).length;
    const undone = namesAlong(layers, object).length - 1;
    return (
      Math.sign(namespace ? (namespace === textAt(object, "metadata", "namespace") ? 1 : -1) : 0) *
        layers.length +
      2 * undone -
      renames
    );
  };
  return ways.toSorted((a, b) => closeness(b) - closeness(a))[0] ?? [];
}
