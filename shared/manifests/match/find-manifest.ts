import type { ObjectRef } from "../../kube/objects";
import type { Origin } from "../../protocol/origin";
import type { Manifest } from "../parse/manifest";
import { SECRET_TEMPLATES } from "../parse/shapes";
import { siteFor, sitesOf } from "../parse/sites";
import { AS_WRITTEN, type Placement } from "../render/layout";
import { makersOf, partOf } from "../render/makers";
import { isPattern } from "../render/variables";
import { type IndirectSite, indirectSitesOf, secretsOf } from "./indirect-sites";
import { fits } from "./match";

/** A live object whose manifest is wanted. `origin` and `feature` are those of its finding. */
export interface Wanted {
  object: ObjectRef;
  origin?: Origin;
  feature?: string;
}

/** A place in a file that stands behind a live object. */
export interface Behind {
  line: number;
  /** False for a guess. */
  exact: boolean;
  /** The best have the lowest: the annotation itself, then the object's own manifest, then what only makes it. */
  rank: number;
}

/** A quick test, to spare most files a parse. */
export function mayStandBehind(text: string, { object, origin }: Wanted): boolean {
  const names = [object, ...makersOf(object, origin).map(({ maker }) => maker)].map(({ name }) => name);
  return (
    names.some((name) => text.includes(name)) ||
    text.includes("commonAnnotations") ||
    // An overlay, a variable or a template may supply the name.
    new RegExp(`^kind: *${object.kind.replace(/\W/g, "")}\\b`, "m").test(text)
  );
}

/**
 * The places in one file that stand behind an object: its own manifest, or the HelmRelease, Certificate,
 * Application, overlay or chart template that leads to it.
 */
export function placesBehind(
  wanted: Wanted,
  manifests: readonly Manifest[],
  placement = AS_WRITTEN,
): Behind[] {
  return manifests
    .flatMap((manifest) => placesIn(manifest, wanted, placement))
    .sort((a, b) => a.rank - b.rank);
}

function placesIn(manifest: Manifest, wanted: Wanted, placement: Placement): Behind[] {
  const { object, origin, feature } = wanted;
  const placed = manifest.writtenRef ? placement.of(manifest.writtenRef) : [];
  const at = (line: number, closeness: number, exact: boolean | undefined): Behind[] =>
    exact === undefined ? [] : [{ line, exact, rank: 2 * closeness + Number(!exact) }];

  const own = siteFor(sitesOf(manifest), feature);
  const itself = at(own.line, own.declared ? 0 : 1, sureness(placed, object));
  if (itself.length > 0) return itself;

  const madeBy = (refs: readonly ObjectRef[]): boolean | undefined => {
    const verdicts = makersOf(object, origin).flatMap(({ maker, weak }) => {
      const exact = sureness(refs, maker);
      return exact === undefined ? [] : exact && !weak;
    });
    return verdicts.length > 0 ? verdicts.includes(true) : undefined;
  };
  const issued = SECRET_TEMPLATES.has(manifest.value.kind)
    ? sureness(secretsOf(manifest, placement), object)
    : undefined;
  const reach = ({ landsOn }: IndirectSite): boolean | undefined => {
    if (landsOn === "resources") return sureness(placement.workloads().flat(), object);
    if (landsOn !== "released") return landsOn === "secret" ? issued : madeBy(placed);
    const { refs = [], guessed } = placement.releases() ?? {};
    const exact = [undefined, object.kind].some((kind) => kind === manifest.value.kind)
      ? madeBy(refs)
      : undefined;
    return exact && !guessed;
  };

  const sites = indirectSitesOf(manifest).filter(({ features }) => !feature || features.includes(feature));
  const site = sites.find(({ path }) => path.some((step) => step === partOf(origin))) ?? sites[0];
  const annotated = site ? at(site.line, 0, reach(site)) : [];
  if (annotated.length > 0) return annotated;
  // What only applies a folder is the last resort.
  const closeness = ["Kustomization", "Application"].includes(String(manifest.value.kind)) ? 3 : 2;
  return at(manifest.span.start.line, closeness, issued ?? madeBy(placed));
}

/** True if one of `refs` is the object, false if one may be, and undefined if none can. */
function sureness(refs: readonly ObjectRef[], object: ObjectRef): boolean | undefined {
  const fitting = refs.filter((ref) => fits(ref, object));
  if (fitting.length === 0) return undefined;
  return fitting.some((ref) => !isPattern(ref) && (ref.namespace !== undefined || !object.namespace));
}
