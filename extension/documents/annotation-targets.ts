import { worstFirst } from "../../shared/client/status/problems";
import { describeRef, isSameObject, type ObjectRef, refKey } from "../../shared/kube/objects";
import {
  type IndirectLocation,
  indirectLocationsOf,
  secretsOf,
} from "../../shared/manifests/match/indirect-locations";
import { objectsMadeBy } from "../../shared/manifests/match/known-objects";
import { Matcher } from "../../shared/manifests/match/match";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import { narrowToComponent } from "../../shared/manifests/render/creators";
import type { Placement } from "../../shared/manifests/render/layout";
import { isPattern } from "../../shared/manifests/render/variables";
import type { Finding } from "../../shared/protocol/findings";
import { listOf } from "../../shared/util/text";
import { type LiveMatch, type MatchContext, matchKnown, withChoice } from "./live-match";

/** The live objects that receive a block of annotations from Helm values, an overlay or a template. */
export interface AnnotationTarget {
  location: IndirectLocation;
  /** The match of what leads to the objects, such as a HelmRelease. Its type says how certain they are. */
  match: LiveMatch;
  objects: ObjectRef[];
  /** How many more objects the workspace names, of which the agent knows nothing. */
  unmatched: number;
  /** Worst first. */
  findings: Finding[];
  /** What was looked for, in words, and in which namespace if it was one. Empty if no name is known. */
  searchedFor: { what: string; namespace?: string };
  /** If the agent knows none of the objects: those to read from the cluster, to find out why. */
  missing: ObjectRef[];
}

type TargetMatch = Pick<AnnotationTarget, "match" | "objects" | "unmatched" | "searchedFor" | "missing">;

const NO_TARGET: TargetMatch = {
  match: { type: "none" },
  objects: [],
  unmatched: 0,
  searchedFor: { what: "" },
  missing: [],
};
const MAX_MISSING_READ = 5;

export function annotationTargetsOf(
  manifest: Manifest,
  placement: Placement,
  context: MatchContext | undefined,
): AnnotationTarget[] {
  return indirectLocationsOf(manifest)
    .filter(
      ({ appliesTo }) =>
        appliesTo !== "released" || manifest.templateKeys.length > 0 || placement.releases().length > 0,
    )
    .map((location) => {
      const found = context ? findTarget(manifest, location, context) : NO_TARGET;
      const findings = found.objects
        .flatMap((object) => context?.index.findingsOn(object) ?? [])
        .filter(({ feature }) => location.features.includes(feature));
      return { ...found, location, findings: findings.sort(worstFirst) };
    });
}

function findTarget(manifest: Manifest, location: IndirectLocation, context: MatchContext): TargetMatch {
  const { placement } = context;
  const { writtenRef, value } = manifest;
  switch (location.appliesTo) {
    case "resources":
      return findNamed(placement.workloads(), context, "a workload among its resources");
    case "secret":
      return findNamed([secretsOf(manifest, placement)], context, "a Secret with no known name");
    case "made":
      return findMade(writtenRef ? placement.of(writtenRef) : [], location, context);
    case "released":
      return findMade(placement.releases(), location, context, value.kind);
  }
}

/** Each of `wanted` is one object, under every name that it may have been applied with. */
function findNamed(wanted: readonly ObjectRef[][], context: MatchContext, otherwise: string): TargetMatch {
  const refs = wanted.flat();
  const matches = wanted.map((placed) => matchKnown(placed, context));
  const [leastCertain = { type: "none" }] = ["ambiguous", "guess", "chosen", "exact"].flatMap(
    (type) => matches.find((match) => match.type === type) ?? [],
  );
  const isReadable = refs.length <= MAX_MISSING_READ && refs.every((ref) => ref.namespace && !isPattern(ref));
  return {
    match: leastCertain,
    objects:
      leastCertain.type === "ambiguous"
        ? []
        : matches.flatMap((match) => ("object" in match ? match.object : [])),
    unmatched: matches.filter(({ type }) => type === "none").length,
    searchedFor: {
      what: listOf(refs.map(describeRef)) || otherwise,
      namespace: refs.every((ref) => ref.namespace === refs[0]?.namespace) ? refs[0]?.namespace : undefined,
    },
    missing: leastCertain.type === "none" && isReadable ? refs : [],
  };
}

function findMade(
  creators: readonly ObjectRef[],
  location: IndirectLocation,
  context: MatchContext,
  kind?: unknown,
): TargetMatch {
  if (creators.length === 0) return NO_TARGET;
  const { index, chosen } = context;
  const asksHere = ({ feature }: Finding): boolean => location.features.includes(feature);
  const candidates = [...new Set(creators.map(({ name }) => name))]
    .flatMap((name) => objectsMadeBy(index, name))
    .filter(({ creator }) => creators.some(({ kind }) => kind === creator.kind))
    .filter(({ finding: { object } }) => kind === undefined || object.kind === kind)
    .filter(({ finding: { object } }) => index.findingsOn(object).some(asksHere));
  const sure = candidates.filter(({ weak }) => !weak);
  const matchAmong = (some: typeof candidates): LiveMatch =>
    withChoice(new Matcher(some.map(({ creator }) => creator)).matchAny(creators), chosen);
  const surely = matchAmong(sure);
  const [match, evidence] = surely.type === "none" ? [matchAmong(candidates), candidates] : [surely, sure];
  const searchedFor = {
    what: `${location.features.includes("reflect") ? "an object" : "a workload"} made by ${listOf(creators.map(describeRef))}`,
  };
  if (!("object" in match)) return { ...NO_TARGET, match, searchedFor };

  const narrowed = narrowToComponent(
    location.path,
    evidence.filter(({ creator }) => isSameObject(creator, match.object)),
  );
  return {
    match: evidence === sure || match.type === "chosen" ? match : { type: "guess", object: match.object },
    objects: [...new Map(narrowed.map(({ finding: { object } }) => [refKey(object), object])).values()],
    unmatched: 0,
    searchedFor,
    missing: [],
  };
}
