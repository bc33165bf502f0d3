import type { ObjectRef } from "../../shared/kube/objects";
import { objectsNamed } from "../../shared/manifests/match/known-objects";
import { Matcher, mayDescribe, type ObjectMatch } from "../../shared/manifests/match/match";
import { creatorsOf } from "../../shared/manifests/render/creators";
import type { Placement } from "../../shared/manifests/render/layout";
import type { FindingIndex } from "../../shared/protocol/finding-index";

export type LiveMatch = ObjectMatch | { type: "chosen"; object: ObjectRef; candidates: ObjectRef[] };

/** The namespace that the user picked for objects of this kind and name. */
export type NamespaceChoices = (written: ObjectRef) => string | undefined;

/** What is needed to match a file's manifests with live objects. */
export interface MatchContext {
  index: FindingIndex;
  chosen: NamespaceChoices;
  placement: Placement;
}

/** Matches one object that the agent knows, given every namespace and name that it may have been applied with. */
export function matchKnown(refs: readonly ObjectRef[], context: MatchContext): LiveMatch {
  const { index, chosen, placement } = context;
  const match = new Matcher(refs.flatMap((ref) => objectsNamed(index, ref))).matchAny(refs);
  if (match.type === "none" || match.type === "exact") return match;

  const candidates = "candidates" in match ? match.candidates : [match.object];
  const [labelled, second] = candidates.filter((object) => isAppliedBy(placement.appliers(), object, index));
  if (labelled && !second) return { type: "exact", object: labelled };
  const written = candidates.filter((object) => !isAutomaticMirror(object, index));
  if (written.length > 1) return withChoice({ type: "ambiguous", candidates: written }, chosen);
  return written[0] ? { type: "guess", object: written[0] } : withChoice(match, chosen);
}

export function withChoice(match: ObjectMatch, chosen: NamespaceChoices): LiveMatch {
  if (match.type !== "ambiguous") return match;
  const object = match.candidates.find((candidate) => (candidate.namespace ?? "") === chosen(candidate));
  return object ? { type: "chosen", object, candidates: match.candidates } : match;
}

/** Flux's labels, or Argo CD's tracking id, name what has applied an object. */
function isAppliedBy(appliers: readonly ObjectRef[], object: ObjectRef, index: FindingIndex): boolean {
  if (appliers.length === 0) return false;
  const creators = index.findingsOn(object).flatMap(({ origin }) => creatorsOf(object, origin));
  return creators.some(
    ({ creator, weak }) => !weak && appliers.some((applier) => mayDescribe(applier, creator)),
  );
}

/** An automatic mirror has its source's name, and no manifest of its own. */
function isAutomaticMirror(object: ObjectRef, index: FindingIndex): boolean {
  return index
    .findingsOn(object)
    .some(
      (finding) => finding.parent?.name === object.name && finding.reason !== "NameTaken" && !finding.rule,
    );
}
