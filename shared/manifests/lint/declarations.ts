import { REFLECTOR_PREFIX } from "../../features/reflect/annotations";
import { describePath } from "../../features/trigger/fields/spec-field";
import { lintTriggers } from "../../features/trigger/lint";
import { SOURCE_TYPES } from "../../features/trigger/source-types";
import { EVENT_SOURCE, isOfType } from "../../features/trigger/spec/kinds";
import { OWN_ANNOTATIONS, type StringMap } from "../../kube/objects";
import { readAnnotations } from "../../kube/pod-template";
import { isRecord, type Path, valueAt } from "../../util/values";
import { secretNameOf } from "../match/indirect-locations";
import { isKustomizeFile, SECRET_TEMPLATES } from "../parse/annotation-blocks";
import { isLiteral, type Manifest, type RawObject, textAt } from "../parse/manifest";

/** An object that a file declares, with the little that other objects' references depend on. It holds no data. */
export interface Declaration {
  kind: "ConfigMap" | "Secret" | "EventSource" | "Namespace";
  name: string;
  /** Absent if the file leaves it to whatever applies it. */
  namespace?: string;
  /** Reflector's annotations. */
  annotations?: StringMap;
  labels?: StringMap;
  events?: string[];
  /** The field for which the agent refuses an EventSource. */
  refusedFor?: string;
}

const GENERATORS = { configMapGenerator: "ConfigMap", secretGenerator: "Secret" } as const;

export function declarationsIn(manifests: readonly Manifest[]): Declaration[] {
  return manifests
    .flatMap(({ value, isValid }) => (isValid ? declaredBy(value) : []))
    .filter(({ name }) => isLiteral(name));
}

export function namespaceOf(object: unknown, path: Path = ["metadata", "namespace"]): string | undefined {
  const namespace = valueAt(object, path);
  return isLiteral(namespace) ? namespace : undefined;
}

/** Where an object holds the annotations of the Secret or ConfigMap that it is, or that it makes. */
export function configAnnotationsPath(object: RawObject): Path | undefined {
  const { kind } = object;
  if (kind === "Secret" || kind === "ConfigMap") return OWN_ANNOTATIONS;
  // An ExternalSecret with no template gives the Secret its own annotations.
  const isCopied = kind === "ExternalSecret" && !valueAt(object, ["spec", "target", "template"]);
  return isCopied ? OWN_ANNOTATIONS : SECRET_TEMPLATES.get(kind);
}

export function declaredBy(object: RawObject): Declaration[] {
  if (isKustomizeFile(object)) return generatedBy(object);
  const [name = "", namespace] = [textAt(object, "metadata", "name"), namespaceOf(object)];
  if (object.kind === "Namespace")
    return [{ kind: "Namespace", name, labels: readAnnotations(valueAt(object, ["metadata", "labels"])) }];
  if (isOfType(object, EVENT_SOURCE)) {
    const events = SOURCE_TYPES.map((type) => valueAt(object, ["spec", type.name]))
      .filter(isRecord)
      .flatMap(Object.keys);
    const error = lintTriggers(object).find(({ severity }) => severity === "error");
    return [{ kind: "EventSource", name, namespace, events, refusedFor: error && describePath(error.path) }];
  }
  const path = configAnnotationsPath(object);
  if (!path) return [];
  const kind = object.kind === "ConfigMap" ? "ConfigMap" : "Secret";
  const annotations = reflectorAnnotations(valueAt(object, path));
  return [{ kind, name: secretNameOf(object, name), namespace, annotations }];
}

function generatedBy(kustomization: RawObject): Declaration[] {
  return Object.entries(GENERATORS).flatMap(([field, kind]) =>
    [kustomization[field] ?? []].flat().map((generator) => ({
      kind,
      name: textAt(generator, "name") ?? "",
      namespace: namespaceOf(kustomization, ["namespace"]) ?? namespaceOf(generator, ["namespace"]),
      annotations: {
        ...reflectorAnnotations(valueAt(kustomization, ["generatorOptions", "annotations"])),
        ...reflectorAnnotations(valueAt(generator, ["options", "annotations"])),
        ...reflectorAnnotations(kustomization.commonAnnotations),
      },
    })),
  );
}

/** An unquoted value has a diagnostic of its own, and is read as it was meant. */
function reflectorAnnotations(block: unknown): StringMap {
  return Object.fromEntries(
    Object.entries(isRecord(block) ? block : {})
      .filter(([key]) => key.startsWith(REFLECTOR_PREFIX))
      .map(([key, value]) => [key, String(value ?? "")]),
  );
}
