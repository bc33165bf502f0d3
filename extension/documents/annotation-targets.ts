import { worstFirst } from "../../shared/client/status/view";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import { type IndirectSite, indirectSitesOf, secretsOf } from "../../shared/manifests/match/indirect-sites";
import { objectsMadeBy } from "../../shared/manifests/match/known-objects";
import { Matcher } from "../../shared/manifests/match/match";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import type { Placement } from "../../shared/manifests/render/layout";
import { narrowTo } from "../../shared/manifests/render/makers";
import { isPattern } from "../../shared/manifests/render/variables";
import { isSameObject } from "../../shared/protocol/finding-index";
import type { Finding } from "../../shared/protocol/findings";
import { listOf } from "../../shared/util/text";
import { type LiveMatch, matchKnown, type Search, withChoice } from "./subjects";

/** The live objects that a block in Helm values, an overlay or a template has landed on. */
export interface AnnotationTarget {
  site: IndirectSite;
  /** Of what leads to the objects, such as a HelmRelease. It says how sure they are. */
  match: LiveMatch;
  objects: ObjectRef[];
  /** Worst first. */
  findings: Finding[];
  /** What was looked for, in words, and in which namespace if it was one. Empty if no name is known. */
  sought: { what: string; namespace?: string };
  /** If the agent knows of none: the objects whose live state would say why. */
  missing: ObjectRef[];
}

type Found = Pick<AnnotationTarget, "match" | "objects" | "sought" | "missing">;

const NOTHING: Found = { match: { type: "none" }, objects: [], sought: { what: "" }, missing: [] };
const MAX_MISSING_READ = 5;

export function annotationTargetsOf(
  manifest: Manifest,
  placement: Placement,
  search: Search | undefined,
): AnnotationTarget[] {
  return indirectSitesOf(manifest)
    .filter(
      ({ landsOn }) => landsOn !== "released" || manifest.templateKeys.length > 0 || placement.releases(),
    )
    .map((site) => {
      const found = search ? find(manifest, site, search) : NOTHING;
      const findings = found.objects
        .flatMap((object) => search?.index.findingsOn(object) ?? [])
        .filter(({ feature }) => site.features.includes(feature));
      return { ...found, site, findings: findings.sort(worstFirst) };
    });
}

function find(manifest: Manifest, site: IndirectSite, search: Search): Found {
  const { placement } = search;
  const { writtenRef, value } = manifest;
  switch (site.landsOn) {
    case "resources":
      return findNamed(placement.workloads(), search, "a workload among its resources");
    case "secret":
      return findNamed([secretsOf(manifest, placement)], search, "a Secret with no known name");
    case "made":
      return findMade(writtenRef ? placement.of(writtenRef) : [], site, search);
    case "released": {
      const { refs = [], guessed } = placement.releases() ?? {};
      const found = findMade(refs, site, search, value.kind);
      const { match } = found;
      return guessed && match.type === "exact" ? { ...found, match: { ...match, type: "guess" } } : found;
    }
  }
}

/** Each of `wanted` is one object, under every name that it may have been applied with. */
function findNamed(wanted: readonly ObjectRef[][], search: Search, otherwise: string): Found {
  const refs = wanted.flat();
  const matches = wanted.map((placed) => matchKnown(placed, search));
  const [leastSure = { type: "none" }] = ["ambiguous", "guess", "chosen", "exact"].flatMap(
    (type) => matches.find((match) => match.type === type) ?? [],
  );
  const isReadable = refs.length <= MAX_MISSING_READ && refs.every((ref) => ref.namespace && !isPattern(ref));
  return {
    match: leastSure,
    objects:
      leastSure.type === "ambiguous"
        ? []
        : matches.flatMap((match) => ("object" in match ? match.object : [])),
    sought: {
      what: listOf(refs.map(describeRef)) || otherwise,
      namespace: refs.every((ref) => ref.namespace === refs[0]?.namespace) ? refs[0]?.namespace : undefined,
    },
    missing: leastSure.type === "none" && isReadable ? refs : [],
  };
}

function findMade(makers: readonly ObjectRef[], site: IndirectSite, search: Search, kind?: unknown): Found {
  if (makers.length === 0) return NOTHING;
  const { index, chosen } = search;
  const asksHere = ({ feature }: Finding): boolean => site.features.includes(feature);
  const makings = [...new Set(makers.map(({ name }) => name))]
    .flatMap((name) => objectsMadeBy(index, name))
    .filter(({ maker }) => makers.some(({ kind }) => kind === maker.kind))
    .filter(({ finding: { object } }) => kind === undefined || object.kind === kind)
    .filter(({ finding: { object } }) => index.findingsOn(object).some(asksHere));
  const sure = makings.filter(({ weak }) => !weak);
  const matchAmong = (some: typeof makings): LiveMatch =>
    withChoice(new Matcher(some.map(({ maker }) => maker)).matchAny(makers), chosen);
  const surely = matchAmong(sure);
  const [match, evidence] = surely.type === "none" ? [matchAmong(makings), makings] : [surely, sure];
  const sought = {
    what: `${site.features.includes("reflect") ? "an object" : "a workload"} made by ${listOf(makers.map(describeRef))}`,
  };
  if (!("object" in match)) return { ...NOTHING, match, sought };

  const made = narrowTo(
    site.path,
    evidence.filter(({ maker }) => isSameObject(maker, match.object)),
  );
  return {
    match: evidence === sure || match.type === "chosen" ? match : { type: "guess", object: match.object },
    objects: [...new Map(made.map(({ finding: { object } }) => [refKey(object), object])).values()],
    sought,
    missing: [],
  };
}
