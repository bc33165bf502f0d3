import * as v from "valibot";
import { ObjectRef } from "../../shared/kube/objects";
import { objectsNamed } from "../../shared/manifests/match/known-objects";
import { fits, type Match, Matcher } from "../../shared/manifests/match/match";
import type { Placement } from "../../shared/manifests/render/layout";
import { makersOf } from "../../shared/manifests/render/makers";
import type { FindingIndex } from "../../shared/protocol/finding-index";

/** What a lens or a row hands to a command. */
export const Subject = v.object({
  object: ObjectRef,
  /** The context that it was seen in. A command never takes it to another. */
  context: v.optional(v.string()),
  /** The manifest does not name it for sure, so a write must be confirmed. */
  guessed: v.optional(v.boolean()),
  /** The features that the manifest asks for, to explain why there is no finding. */
  features: v.optional(v.array(v.string())),
});
export type Subject = v.InferOutput<typeof Subject>;

export type LiveMatch = Match | { type: "chosen"; object: ObjectRef; candidates: ObjectRef[] };

/** The namespace that the user picked for objects of this kind and name. */
export type Choices = (written: ObjectRef) => string | undefined;

/** What a file's manifests are matched with. */
export interface Search {
  index: FindingIndex;
  chosen: Choices;
  placement: Placement;
}

/** Matches one object that the agent knows, given every namespace and name that it may have been applied with. */
export function matchKnown(refs: readonly ObjectRef[], search: Search): LiveMatch {
  const { index, chosen, placement } = search;
  const match = new Matcher(refs.flatMap((ref) => objectsNamed(index, ref))).matchAny(refs);
  if (match.type === "none" || match.type === "exact") return match;

  const candidates = "candidates" in match ? match.candidates : [match.object];
  const [labelled, second] = candidates.filter((object) => isAppliedBy(placement.appliers(), object, index));
  if (labelled && !second) return { type: "exact", object: labelled };
  const written = candidates.filter((object) => !isAutomaticMirror(object, index));
  if (written.length > 1) return withChoice({ type: "ambiguous", candidates: written }, chosen);
  return written[0] ? { type: "guess", object: written[0] } : withChoice(match, chosen);
}

export function withChoice(match: Match, chosen: Choices): LiveMatch {
  if (match.type !== "ambiguous") return match;
  const object = match.candidates.find((candidate) => (candidate.namespace ?? "") === chosen(candidate));
  return object ? { type: "chosen", object, candidates: match.candidates } : match;
}

/** Flux's labels, or Argo CD's tracking id, name what has applied an object. */
function isAppliedBy(appliers: readonly ObjectRef[], object: ObjectRef, index: FindingIndex): boolean {
  if (appliers.length === 0) return false;
  const makers = index.findingsOn(object).flatMap(({ origin }) => makersOf(object, origin));
  return makers.some(({ maker, weak }) => !weak && appliers.some((applier) => fits(applier, maker)));
}

/** It has its source's name, and no manifest. */
function isAutomaticMirror(object: ObjectRef, index: FindingIndex): boolean {
  return index
    .findingsOn(object)
    .some(
      (finding) => finding.parent?.name === object.name && finding.reason !== "NameTaken" && !finding.rule,
    );
}
