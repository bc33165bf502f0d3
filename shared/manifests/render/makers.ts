import type { ObjectRef } from "../../kube/objects";
import type { Finding } from "../../protocol/findings";
import {
  ORIGIN_ANNOTATIONS as ANNOTATIONS,
  ORIGIN_LABELS as LABELS,
  type Origin,
} from "../../protocol/origin";
import type { Path } from "../../util/values";

/** An object that made another, by what the other's metadata says. */
export interface Evidence {
  maker: ObjectRef;
  /** The evidence is a label that any chart may set. */
  weak: boolean;
}

/** A live object, and an object that made it. */
export interface Making extends Evidence {
  finding: Finding;
}

type Type = Pick<ObjectRef, "apiVersion" | "kind">;

const FLUX_RELEASE = { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease" };
const KUSTOMIZATION = { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization" };
const APPLICATION = { apiVersion: "argoproj.io/v1alpha1", kind: "Application" };
const CERTIFICATE = { apiVersion: "cert-manager.io/v1", kind: "Certificate" };
/** Helm's own releases are no objects, but are named like them. */
export const HELM_RELEASE = { apiVersion: "helm.sh/v3", kind: "Release" };

/** The nearest maker comes first. */
export function makersOf(object: ObjectRef, origin: Origin | undefined): Evidence[] {
  if (!origin) return [];
  const { labels = {}, annotations = {}, owner } = origin;
  const makers: Evidence[] = owner ? [{ maker: owner, weak: false }] : [];
  const add = ({ apiVersion, kind }: Type, name?: string, namespace?: string, weak = false): void => {
    if (name) makers.push({ maker: { apiVersion, kind, namespace, name }, weak });
  };
  if (owner?.kind !== CERTIFICATE.kind)
    add(CERTIFICATE, annotations[ANNOTATIONS.certificate], object.namespace);
  add(FLUX_RELEASE, labels[LABELS.releaseName], labels[LABELS.releaseNamespace]);
  add(HELM_RELEASE, annotations[ANNOTATIONS.releaseName], annotations[ANNOTATIONS.releaseNamespace]);
  add(KUSTOMIZATION, labels[LABELS.kustomizationName], labels[LABELS.kustomizationNamespace]);

  // An Application outside Argo CD's own namespace is written NAMESPACE_NAME.
  const tracked = annotations[ANNOTATIONS.trackingId]?.split(":")[0];
  const instance = labels[LABELS.instance];
  const [application, home] = (tracked ?? instance)?.split("_").reverse() ?? [];
  add(APPLICATION, application, home, tracked === undefined);
  if (tracked === undefined && !labels[LABELS.releaseName] && !annotations[ANNOTATIONS.releaseName]) {
    add(FLUX_RELEASE, instance, object.namespace, true);
    add(HELM_RELEASE, instance, object.namespace, true);
  }
  return makers;
}

/** The Certificate, ExternalSecret or other controller's object that gives a Secret or a ConfigMap its data. */
export function issuerOf(object: ObjectRef, origin: Origin | undefined): ObjectRef | undefined {
  if (object.kind !== "Secret" && object.kind !== "ConfigMap") return undefined;
  const [nearest] = makersOf(object, origin);
  return origin?.owner ?? (nearest?.maker.kind === CERTIFICATE.kind ? nearest.maker : undefined);
}

/** Which of a chart's parts an object is, if it says so. */
export function partOf(origin: Origin | undefined): string | undefined {
  return origin?.labels?.[LABELS.controller] ?? origin?.labels?.[LABELS.component];
}

/** Of one maker's objects, those that the path of a value names, as `controllers.web` does. */
export function narrowTo(path: Path, makings: readonly Making[]): readonly Making[] {
  const named = makings.filter(({ finding }) => path.some((step) => step === partOf(finding.origin)));
  if (named.length > 0) return named;
  // Another controller's workload must not answer for this one.
  return path.includes("controllers") ? makings.filter(({ finding }) => !partOf(finding.origin)) : makings;
}
