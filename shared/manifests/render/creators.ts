import type { ObjectRef } from "../../kube/objects";
import type { Finding } from "../../protocol/findings";
import {
  ORIGIN_ANNOTATIONS as ANNOTATIONS,
  ORIGIN_LABELS as LABELS,
  type Origin,
} from "../../protocol/origin";
import type { Path } from "../../util/values";

/** An object that created another, according to the other's labels, annotations or owner. */
export interface CreatorRef {
  creator: ObjectRef;
  /** True if this rests only on a label that any chart may set. */
  weak: boolean;
}

/** The finding of a live object, with one of the object's creators. */
export interface FindingWithCreator extends CreatorRef {
  finding: Finding;
}

type TypeMeta = Pick<ObjectRef, "apiVersion" | "kind">;

const FLUX_RELEASE = { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease" };
const KUSTOMIZATION = { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization" };
const APPLICATION = { apiVersion: "argoproj.io/v1alpha1", kind: "Application" };
const CERTIFICATE = { apiVersion: "cert-manager.io/v1", kind: "Certificate" };
/** A Helm release is not a Kubernetes object. This made-up type lets an ObjectRef name one. */
export const HELM_RELEASE = { apiVersion: "helm.sh/v3", kind: "Release" };

/** What created an object, the most direct creator first. */
export function creatorsOf(object: ObjectRef, origin: Origin | undefined): CreatorRef[] {
  if (!origin) return [];
  const { labels = {}, annotations = {}, owner } = origin;
  const creators: CreatorRef[] = owner ? [{ creator: owner, weak: false }] : [];
  const add = ({ apiVersion, kind }: TypeMeta, name?: string, namespace?: string, weak = false): void => {
    if (name) creators.push({ creator: { apiVersion, kind, namespace, name }, weak });
  };
  if (owner?.kind !== CERTIFICATE.kind)
    add(CERTIFICATE, annotations[ANNOTATIONS.certificate], object.namespace);
  add(FLUX_RELEASE, labels[LABELS.releaseName], labels[LABELS.releaseNamespace]);
  add(HELM_RELEASE, annotations[ANNOTATIONS.releaseName], annotations[ANNOTATIONS.releaseNamespace]);
  add(KUSTOMIZATION, labels[LABELS.kustomizationName], labels[LABELS.kustomizationNamespace]);

  // An Application outside Argo CD's own namespace is written NAMESPACE_NAME.
  const tracked = annotations[ANNOTATIONS.trackingId]?.split(":")[0];
  const instance = labels[LABELS.instance];
  const [application, applicationNamespace] = (tracked ?? instance)?.split("_").reverse() ?? [];
  add(APPLICATION, application, applicationNamespace, tracked === undefined);
  if (tracked === undefined && !labels[LABELS.releaseName] && !annotations[ANNOTATIONS.releaseName]) {
    add(FLUX_RELEASE, instance, object.namespace, true);
    add(HELM_RELEASE, instance, object.namespace, true);
  }
  return creators;
}

/** The Certificate, ExternalSecret or other controller's object that gives a Secret or a ConfigMap its data. */
export function issuerOf(object: ObjectRef, origin: Origin | undefined): ObjectRef | undefined {
  if (object.kind !== "Secret" && object.kind !== "ConfigMap") return undefined;
  const [nearest] = creatorsOf(object, origin);
  return origin?.owner ?? (nearest?.creator.kind === CERTIFICATE.kind ? nearest.creator : undefined);
}

/** Which component of its chart an object is, according to its labels. */
export function componentOf(origin: Origin | undefined): string | undefined {
  return origin?.labels?.[LABELS.controller] ?? origin?.labels?.[LABELS.component];
}

/** Narrows one creator's objects to the component that a value's path names, such as `controllers.web`. */
export function narrowToComponent(
  path: Path,
  created: readonly FindingWithCreator[],
): readonly FindingWithCreator[] {
  const named = created.filter(({ finding }) => path.some((step) => step === componentOf(finding.origin)));
  if (named.length > 0) return named;
  // A value under `controllers` must not be matched to the workload of another controller.
  return path.includes("controllers")
    ? created.filter(({ finding }) => !componentOf(finding.origin))
    : created;
}
