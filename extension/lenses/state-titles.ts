import type { LiveState } from "../../shared/client/cluster/live-object";
import { explainAbsence } from "../../shared/client/status/absence";
import { displayFinding } from "../../shared/client/status/display";
import { worstFirst } from "../../shared/client/status/problems";
import type { StatusView } from "../../shared/client/status/status-view";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import type { FeatureLocation } from "../../shared/manifests/parse/feature-locations";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import { namePattern } from "../../shared/manifests/render/variables";
import type { Finding } from "../../shared/protocol/findings";
import { listOf } from "../../shared/util/text";
import type { AnnotationTarget } from "../documents/annotation-targets";
import type { ManifestState } from "../documents/manifest-state";
import { STATE_ICONS, worstDisplayState } from "../ui/icons";
import type { LensTitle } from "./lens";
import { agentModeSuffixes, caveatSuffixes, readAgeSuffix } from "./title-suffixes";

// The titles of the lens that gives an object's state.

const NO_STATE_ICON = "circle-large-outline";
const NO_NAME_TITLE = {
  icon: "info",
  text: "No name to look up in the cluster",
  tooltip: "Undrift renders no templates.",
};
export function findingsTitle(findings: readonly Finding[], view: StatusView): LensTitle {
  const displayed = findings.map((finding) => displayFinding(finding, view));
  // Findings may be out of date for the same reason, which is then said once, after the last of them.
  const parts = displayed.flatMap(({ label, caveat }) => (caveat ? [label, caveat] : [label]));
  const distinct = parts.filter((part, index) => parts.lastIndexOf(part) === index);
  return {
    icon: STATE_ICONS[worstDisplayState(displayed.map(({ state }) => state))].id,
    text: [...distinct, ...agentModeSuffixes(view)].join(" · "),
    tooltip: displayed.map(({ message }) => message).join(" "),
  };
}

/** `3 workloads: 2 in sync, 1 drifted`. Each counts once, by its worst finding. */
export function severalObjectsTitle({ objects, findings }: AnnotationTarget, view: StatusView): LensTitle {
  const byObject = new Map(findings.toReversed().map((finding) => [refKey(finding.object), finding]));
  const worst = [...byObject.values()].sort(worstFirst);
  const states = worst.map((finding) => displayFinding(finding, view).state.replace("-", " "));
  const counts = [...new Set(states)].map(
    (state) => `${states.filter((each) => each === state).length} ${state}`,
  );
  const noun = objects.some(({ apiVersion }) => apiVersion === "v1") ? "objects" : "workloads";
  const each = worst.map(
    (finding) => `${describeRef(finding.object)} (${displayFinding(finding, view).summary})`,
  );
  return {
    icon: STATE_ICONS[worstDisplayState(findings.map((finding) => displayFinding(finding, view).state))].id,
    text: [
      `${objects.length} ${noun}: ${counts.join(", ") || "not tracked"}`,
      ...caveatSuffixes(findings, view),
      ...agentModeSuffixes(view),
    ].join(" · "),
    tooltip: `${listOf(each, 5)}.`,
  };
}

/** For an object on which the agent has no finding. */
export function noFindingTitle(
  object: ObjectRef,
  location: FeatureLocation,
  manifestState: ManifestState,
  view: StatusView,
): LensTitle {
  const { target, liveStateOf, dependents } = manifestState;
  const live = target && liveStateOf(target);
  if (target && live?.is === "absent") return notFoundTitle([target], live, view);
  if (dependents.length === 0) return untrackedTitle(object, location, view, live);
  const names = new Set(dependents.map((finding) => describeRef(finding.object)));
  return {
    icon: "references",
    text: [`Affects ${listOf([...names].sort(), 2)}`, ...caveatSuffixes(dependents, view)].join(" · "),
    tooltip: "It has no finding of its own, but those of others name it.",
  };
}

/** For a manifest whose name is missing, or holds a template or a variable that fits nothing. */
export function unknownNameTitle(
  { writtenRef }: Manifest,
  location: FeatureLocation,
  view: StatusView,
): LensTitle {
  const name = writtenRef && namePattern(writtenRef.name);
  if (!name) return NO_NAME_TITLE;
  const absence = untrackedTitle({}, location, view);
  return { ...absence, tooltip: `Undrift looked for a ${writtenRef.kind} named ${name}. ${absence.tooltip}` };
}

/** For a block of annotations whose target objects the agent does not know. */
export function noTargetTitle(
  { location, searchedFor, missing }: AnnotationTarget,
  { target, liveStateOf }: ManifestState,
  view: StatusView,
): LensTitle {
  if (!searchedFor.what) return NO_NAME_TITLE;
  const creator = target && liveStateOf(target);
  if (target && creator?.is === "absent") return notFoundTitle([target], creator, view);
  const states = missing.map(liveStateOf);
  const [first] = states;
  if (first && states.every((live) => live?.is === "absent")) return notFoundTitle(missing, first, view);

  const lacking = missing.filter((_, at) => {
    const live = states[at];
    return (
      live?.is === "present" &&
      !location.keys.some((key) => live.object.metadata.annotations?.[key] !== undefined)
    );
  });
  if (lacking.length > 0) {
    const tooltip = `These annotations are not on ${listOf(lacking.map(describeRef))}.`;
    return { icon: "diff", text: `Not applied in ${view.place}`, tooltip };
  }
  const absence = untrackedTitle(searchedFor, location, view);
  const refusal = states.find((live) => live?.is === "unreadable");
  return {
    ...absence,
    tooltip: `Undrift looked for ${searchedFor.what}. ${absence.tooltip}${refusal ? ` ${refusal.problem}` : ""}`,
  };
}

function untrackedTitle(
  object: Pick<ObjectRef, "namespace">,
  location: FeatureLocation,
  view: StatusView,
  live?: LiveState,
): LensTitle {
  const { summary, message } = explainAbsence(object, location.features, view);
  return {
    icon: NO_STATE_ICON,
    text: summary,
    tooltip: live?.is === "present" ? `${message} It does exist in ${view.place}.` : message,
  };
}

function notFoundTitle(objects: readonly ObjectRef[], live: LiveState, { place }: StatusView): LensTitle {
  const tooltip = `Undrift looked for ${listOf(objects.map(describeRef))}, with your credentials.`;
  return { icon: NO_STATE_ICON, text: `Not found in ${place}${readAgeSuffix(live)}`, tooltip };
}
