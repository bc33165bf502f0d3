import { REFLECTS, readMirrorClaim } from "../../features/reflect/annotations";
import { RELOADER_KEYS } from "../../features/reload/annotations";
import { referencesOf } from "../../features/reload/references";
import { isOfType, SENSOR } from "../../features/trigger/spec/kinds";
import { readAnnotations, readPodSpec } from "../../kube/pod-template";
import { podTemplatePath } from "../../kube/workloads";
import { splitList } from "../../util/text";
import { type Path, valueAt } from "../../util/values";
import { annotationBlocksOf } from "../parse/annotation-blocks";
import { isLiteral, type Manifest, type RawObject } from "../parse/manifest";
import type { TextSpan } from "../parse/source-text";
import { configAnnotationsPath, type Declaration, namespaceOf } from "./declarations";

interface Place {
  path: Path;
  span: TextSpan;
}

/** A name that one manifest gives of another object. */
export type Reference = Pick<Declaration, "kind" | "name" | "namespace"> &
  Place &
  (
    | { by: "reload"; entries: string[]; isCertain: boolean }
    | { by: "mirror"; mirrorNamespace: string | undefined }
    | { by: "sensor"; event: (Place & { name: string }) | undefined }
  );

export function referencesIn(manifest: Manifest): Reference[] {
  if (!manifest.isValid) return [];
  const at = (...path: Path): Place => ({ path, span: manifest.spanOf(path) });
  return [reloadReferences, mirrorReferences, sensorReferences].flatMap((find) => find(manifest.value, at));
}

type Finder = (object: RawObject, at: (...path: Path) => Place) => Reference[];

const reloadReferences: Finder = (object, at) =>
  annotationBlocksOf(object).flatMap(({ path, type, annotations }) =>
    (["ConfigMap", "Secret"] as const).flatMap((kind) => {
      const key = RELOADER_KEYS.reload[kind];
      const value = annotations[key];
      if (!isLiteral(value) || type === "other") return [];
      const template = podTemplatePath(object);
      const used = template ? referencesOf(readPodSpec(valueAt(object, [...template, "spec"]))) : [];
      const entries = splitList(value);
      return (
        entries
          // A name that the pods use too is no slip of the hand, and a pattern need not match anything.
          .filter((name) => /^[a-z0-9.-]{1,253}$/.test(name))
          .filter((name) => !used.some((source) => source.kind === kind && source.name === name))
          .map((name) => ({
            by: "reload" as const,
            kind,
            name,
            namespace: namespaceOf(object),
            entries,
            // A chart or an operator makes ConfigMaps and Secrets of its own.
            isCertain: type === "own" || type === "pod-template",
            ...at(...path, key),
          }))
      );
    }),
  );

const mirrorReferences: Finder = (object, at) => {
  const path = configAnnotationsPath(object);
  const claim = path && readMirrorClaim(readAnnotations(valueAt(object, path)));
  if (!claim || !("source" in claim)) return [];
  const kind = object.kind === "ConfigMap" ? "ConfigMap" : "Secret";
  return [
    { by: "mirror", kind, ...claim.source, mirrorNamespace: namespaceOf(object), ...at(...path, REFLECTS) },
  ];
};

const sensorReferences: Finder = (object, at) => {
  const path = ["spec", "dependencies"];
  const dependencies = isOfType(object, SENSOR) && valueAt(object, path);
  return (Array.isArray(dependencies) ? dependencies : []).flatMap((dependency, index) => {
    const [name, event] = ["eventSourceName", "eventName"].map((field) => valueAt(dependency, [field]));
    if (!isLiteral(name) || name.includes("*")) return [];
    return {
      by: "sensor" as const,
      kind: "EventSource" as const,
      name,
      namespace: namespaceOf(object),
      event:
        isLiteral(event) && !event.includes("*")
          ? { name: event, ...at(...path, index, "eventName") }
          : undefined,
      ...at(...path, index, "eventSourceName"),
    };
  });
};
