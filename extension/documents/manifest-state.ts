import type { LiveState } from "../../shared/client/cluster/live-object";
import { type Impact, impactOf } from "../../shared/client/explain/impact";
import { worstFirst } from "../../shared/client/status/problems";
import type { ObjectRef } from "../../shared/kube/objects";
import { compareWithLive, type FieldDifference } from "../../shared/manifests/diff/compare";
import type { Diagnostic } from "../../shared/manifests/lint/lint";
import { isKustomizeFile } from "../../shared/manifests/parse/annotation-blocks";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import { AS_WRITTEN } from "../../shared/manifests/render/layout";
import { isPattern } from "../../shared/manifests/render/variables";
import type { FindingIndex } from "../../shared/protocol/finding-index";
import type { Finding } from "../../shared/protocol/findings";
import { entryOf } from "../../shared/util/maps";
import type { ConnectionState } from "../connection/connection-state";
import { type AnnotationTarget, annotationTargetsOf } from "./annotation-targets";
import { type Fix, fixesFor } from "./fixes";
import { type LiveMatch, matchKnown, type NamespaceChoices } from "./live-match";
import { stagingOffer } from "./staging-offer";

/** What is known of a file without a cluster. */
export interface ParsedDocument {
  manifests: readonly Manifest[];
  diagnostics: readonly Diagnostic[];
}

/** Undefined for an object that has not been read. */
export type LiveStateLookup = (object: ObjectRef) => LiveState | undefined;

/** One manifest with its matching live object, findings and differences. Lenses and marks are drawn from it. */
export interface ManifestState {
  manifest: Manifest;
  match: LiveMatch;
  /** Worst first. */
  findings: Finding[];
  /** The findings on the other objects that name it. */
  dependents: Finding[];
  annotationTargets: AnnotationTarget[];
  fixes: Fix[];
  /** The object that the manifest describes, in the manifest's API version. The agent need not know it. */
  target?: ObjectRef;
  liveStateOf: LiveStateLookup;
  differences: FieldDifference[];
  /** Whether an overlay changes the manifest, and so may be the cause of a difference. */
  isRewritten: boolean;
  /** For a ConfigMap or a Secret. */
  impact?: Impact;
}

const compared = new WeakMap<
  Manifest,
  { live: LiveState; isRewritten: boolean; differences: FieldDifference[] }
>();

export function manifestStatesOf(
  { manifests, diagnostics }: ParsedDocument,
  connectionState: ConnectionState,
  chosen: NamespaceChoices,
  placement = AS_WRITTEN,
  liveStateOf: LiveStateLookup = () => undefined,
): ManifestState[] {
  const index = connectionState?.view?.status.findings;
  const context = index && { index, chosen, placement };
  const isRewritten = placement.isRewritten();
  const diagnosticsOf = new Map<Manifest | undefined, Diagnostic[]>();
  for (const diagnostic of diagnostics)
    entryOf(diagnosticsOf, diagnostic.manifest, () => []).push(diagnostic);
  return manifests.map((manifest) => {
    const placed = manifest.writtenRef ? placement.of(manifest.writtenRef) : [];
    const match: LiveMatch = context ? matchKnown(placed, context) : { type: "none" };
    const object = "object" in match ? match.object : undefined;
    const findings = index && object ? index.findingsOn(object).sort(worstFirst) : [];
    // If Undrift reloads an operator's resource itself, that resource's own lens covers its pods.
    const isReloaded = findings.some(({ feature }) => feature === "reload");
    const annotationTargets = isReloaded ? [] : annotationTargetsOf(manifest, placement, context);
    const target = targetOf(manifest, match, placed);
    const differences = differencesOf(manifest, target && liveStateOf(target), isRewritten);
    const impact = index && object && impactIfSource(index, object);
    return {
      manifest,
      match,
      findings,
      annotationTargets,
      target,
      liveStateOf,
      differences,
      isRewritten,
      dependents:
        index && object ? index.mentioning(object).filter((other) => !findings.includes(other)) : [],
      fixes: [
        ...fixesFor(manifest, diagnosticsOf.get(manifest) ?? [], findings, annotationTargets),
        ...stagingOffer(manifest, findings, impact, connectionState?.view?.status.agent),
      ],
      impact,
    };
  });
}

function targetOf(
  { value }: Manifest,
  match: LiveMatch,
  placed: readonly ObjectRef[],
): ObjectRef | undefined {
  const [only, second] = placed;
  if (!only || match.type === "ambiguous" || isKustomizeFile(value)) return undefined;
  if ("object" in match) return { ...match.object, apiVersion: only.apiVersion };
  return second || isPattern(only) ? undefined : only;
}

function differencesOf(
  manifest: Manifest,
  live: LiveState | undefined,
  isRewritten: boolean,
): FieldDifference[] {
  if (live?.is !== "present" || !manifest.isValid) return [];
  const known = compared.get(manifest);
  if (known?.live === live && known.isRewritten === isRewritten) return known.differences;
  const differences = compareWithLive(manifest.value, live.object, !isRewritten);
  compared.set(manifest, { live, isRewritten, differences });
  return differences;
}

function impactIfSource(index: FindingIndex, object: ObjectRef): Impact | undefined {
  if (object.kind !== "Secret" && object.kind !== "ConfigMap") return undefined;
  return impactOf(index, object);
}

/** The objects that must be read from the cluster to show this manifest's state. */
export function objectsToRead({ target, annotationTargets }: ManifestState): ObjectRef[] {
  return [...(target ? [target] : []), ...annotationTargets.flatMap(({ missing }) => missing)];
}

/** The target of the last block that starts at or above a line. */
export function annotationTargetAt(
  { annotationTargets }: ManifestState,
  line: number,
): AnnotationTarget | undefined {
  return annotationTargets.findLast(({ location }) => location.line <= line);
}
