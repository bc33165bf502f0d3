import { knownDomainOf } from "../../features/domains";
import { groupOf, OWN_ANNOTATIONS } from "../../kube/objects";
import { isWorkloadKind, podTemplatePath } from "../../kube/workloads";
import type { Path } from "../../util/values";
import { isRecord } from "../../util/values";
import type { RawObject } from "./manifest";

/** How the annotations at some path reach the cluster. */
type BlockType =
  /** The object's own, or those of a built-in workload's pod template. */
  | "own"
  | "pod-template"
  /** In a HelmRelease, an Application or a values file. The chart decides where they land. */
  | "helm-values"
  /** Kustomize, Flux or Argo CD puts them on everything that it applies. */
  | "common"
  /** A controller puts them on the Secret that it makes. */
  | "secret-template"
  /** Flux puts them on its HelmChart object. */
  | "helm-chart"
  /** Elsewhere in a custom resource, whose operator may pass them on. */
  | "operator"
  /** Under a name that does not say that they are annotations. */
  | "other";

/** A mapping, at any depth, that holds at least one of our keys. */
export interface AnnotationBlock {
  path: Path;
  type: BlockType;
  annotations: RawObject;
}

/** For each kind that makes a Secret, where it holds the annotations that the Secret gets. */
export const SECRET_TEMPLATES = new Map<unknown, Path>([
  ["Certificate", ["spec", "secretTemplate", "annotations"]],
  ["ExternalSecret", ["spec", "target", "template", "metadata", "annotations"]],
  ["SealedSecret", ["spec", "template", "metadata", "annotations"]],
]);

const HELM_VALUES = /^(?:spec\.values|helmCharts\.\d+\.valuesInline)\.|\.helm\.valuesObject\./;
const COMMON = /^(?:commonAnnotations|spec\.commonMetadata\.annotations)$|\.kustomize\.commonAnnotations$/;

export function annotationBlocksOf(object: RawObject): AnnotationBlock[] {
  // The spec of a policy, such as Kyverno's, has patterns that only look like annotations.
  const isPolicy = String(object.kind).endsWith("Policy");
  const blocks: AnnotationBlock[] = [];
  const visit = (node: unknown, path: Path): void => {
    if (isRecord(node) && Object.keys(node).some(knownDomainOf)) {
      blocks.push({ path, type: blockTypeAt(object, path), annotations: node });
    }
    for (const [step, child] of Array.isArray(node) ? node.entries() : Object.entries(node ?? {})) {
      const isSkipped = path.length === 0 && (step === "status" || (isPolicy && step === "spec"));
      if (typeof child === "object" && !isSkipped) visit(child, [...path, step]);
    }
  };
  visit(object, []);
  return blocks;
}

export function isWorkload({ kind }: RawObject): boolean {
  return isWorkloadKind(kind);
}

export function apiGroupOf({ apiVersion }: RawObject): string | undefined {
  return typeof apiVersion === "string" ? groupOf(apiVersion) : undefined;
}

/** Whether this is a kustomization.yaml, which may leave out its kind. Flux's Kustomization is not. */
export function isKustomizeFile(object: RawObject): boolean {
  if (object.kind === undefined)
    return Array.isArray(
      object.resources ?? object.bases ?? object.configMapGenerator ?? object.secretGenerator,
    );
  const isNamed = object.kind === "Kustomization" || object.kind === "Component";
  return isNamed && (apiGroupOf(object) ?? "kustomize.config.k8s.io") === "kustomize.config.k8s.io";
}

function blockTypeAt(object: RawObject, path: Path): BlockType {
  const dotted = path.join(".");
  if (dotted === OWN_ANNOTATIONS.join(".")) return "own";
  if (!/annotations/i.test(String(path.at(-1)))) return "other";
  if (dotted === SECRET_TEMPLATES.get(object.kind)?.join(".")) return "secret-template";
  if (isWorkload(object)) {
    const template = [...(podTemplatePath(object) ?? []), ...OWN_ANNOTATIONS];
    return dotted === template.join(".") ? "pod-template" : "other";
  }
  if (HELM_VALUES.test(dotted) || (object.kind === undefined && !isKustomizeFile(object)))
    return "helm-values";
  if (COMMON.test(dotted)) return "common";
  return object.kind === "HelmRelease" && dotted === "spec.chart.metadata.annotations"
    ? "helm-chart"
    : "operator";
}
