import type { Live } from "../../shared/client/cluster/live-object";
import {
  absenceOf,
  describeAge,
  describeStale,
  laggingWatchers,
  type StatusView,
  show,
  worstFirst,
} from "../../shared/client/status/view";
import { describeRef, type ObjectRef, qualifiedName, refKey } from "../../shared/kube/objects";
import type { FieldDifference } from "../../shared/manifests/diff/compare";
import { familyOf } from "../../shared/manifests/parse/families";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import type { Site } from "../../shared/manifests/parse/sites";
import { namePattern } from "../../shared/manifests/render/variables";
import { isSameObject } from "../../shared/protocol/finding-index";
import type { Finding } from "../../shared/protocol/findings";
import { describeWindow, OBSERVED_WRITES_CAVEAT } from "../../shared/rates/describe";
import { formatDuration } from "../../shared/util/duration";
import { sumOf } from "../../shared/util/maps";
import { count, listOf } from "../../shared/util/text";
import type { AnnotationTarget } from "../documents/annotation-targets";
import { changedKeys, type ManifestState } from "../documents/manifest-state";
import { STATE_ICONS, worstLook } from "../ui/icons";
import type { LensTitle } from "./lens";

// The words of each lens.

const NO_STATE = "circle-large-outline";
const NO_NAME = {
  icon: "info",
  text: "No name to look up in the cluster",
  tooltip: "Undrift renders no templates.",
};
/** One apply is a few requests, and deserves no lens. */
const LEAST_RATE_SHOWN = 5;

export function ofFindings(findings: readonly Finding[], view: StatusView): LensTitle {
  const shown = findings.map((finding) => show(finding, view));
  // Findings may be out of date for the same reason, which is then said once, after the last of them.
  const parts = shown.flatMap(({ label, doubt }) => (doubt ? [label, doubt] : [label]));
  const distinct = parts.filter((part, index) => parts.lastIndexOf(part) === index);
  return {
    icon: STATE_ICONS[worstLook(shown.map(({ state }) => state))].id,
    text: [...distinct, ...modesOf(view)].join(" · "),
    tooltip: shown.map(({ message }) => message).join(" "),
  };
}

/** `3 workloads: 2 in sync, 1 drifted`. Each counts once, by its worst finding. */
export function ofSeveral({ objects, findings }: AnnotationTarget, view: StatusView): LensTitle {
  const byObject = new Map(findings.toReversed().map((finding) => [refKey(finding.object), finding]));
  const worst = [...byObject.values()].sort(worstFirst);
  const states = worst.map((finding) => show(finding, view).state.replace("-", " "));
  const counts = [...new Set(states)].map(
    (state) => `${states.filter((each) => each === state).length} ${state}`,
  );
  const noun = objects.some(({ apiVersion }) => apiVersion === "v1") ? "objects" : "workloads";
  const each = worst.map((finding) => `${describeRef(finding.object)} (${show(finding, view).summary})`);
  return {
    icon: STATE_ICONS[worstLook(findings.map((finding) => show(finding, view).state))].id,
    text: [
      `${objects.length} ${noun}: ${counts.join(", ") || "not tracked"}`,
      ...doubtsOf(findings, view),
      ...modesOf(view),
    ].join(" · "),
    tooltip: `${listOf(each, 5)}.`,
  };
}

/** For an object on which the agent has no finding. */
export function ofSilence(
  object: ObjectRef,
  site: Site,
  reading: ManifestState,
  view: StatusView,
): LensTitle {
  const { target, liveOf, dependents } = reading;
  const live = target && liveOf(target);
  if (target && live?.is === "absent") return notFound([target], live, view);
  if (dependents.length === 0) return ofAbsence(object, site, view, live);
  const names = new Set(dependents.map((finding) => describeRef(finding.object)));
  return {
    icon: "references",
    text: [`Affects ${listOf([...names].sort(), 2)}`, ...doubtsOf(dependents, view)].join(" · "),
    tooltip: "It has no finding of its own, but those of others name it.",
  };
}

/** For a manifest whose name is missing, or holds a template or a variable that fits nothing. */
export function ofUnknownName({ writtenRef }: Manifest, site: Site, view: StatusView): LensTitle {
  const name = writtenRef && namePattern(writtenRef.name);
  if (!name) return NO_NAME;
  const absence = ofAbsence({}, site, view);
  return { ...absence, tooltip: `Undrift looked for a ${writtenRef.kind} named ${name}. ${absence.tooltip}` };
}

/** For a block that has landed on nothing that the agent knows. */
export function ofNoLanding(
  { site, sought, missing }: AnnotationTarget,
  { target, liveOf }: ManifestState,
  view: StatusView,
): LensTitle {
  if (!sought.what) return NO_NAME;
  const maker = target && liveOf(target);
  if (target && maker?.is === "absent") return notFound([target], maker, view);
  const states = missing.map(liveOf);
  const [first] = states;
  if (first && states.every((live) => live?.is === "absent")) return notFound(missing, first, view);

  const lacking = missing.filter((_, at) => {
    const live = states[at];
    return (
      live?.is === "present" &&
      !site.keys.some((key) => live.object.metadata.annotations?.[key] !== undefined)
    );
  });
  if (lacking.length > 0) {
    const tooltip = `These annotations are not on ${listOf(lacking.map(describeRef))}.`;
    return { icon: "diff", text: `Not applied in ${view.place}`, tooltip };
  }
  const absence = ofAbsence(sought, site, view);
  const refusal = states.find((live) => live?.is === "unreadable");
  return {
    ...absence,
    tooltip: `Undrift looked for ${sought.what}. ${absence.tooltip}${refusal ? ` ${refusal.problem}` : ""}`,
  };
}

function ofAbsence(
  object: Pick<ObjectRef, "namespace">,
  site: Site,
  view: StatusView,
  live?: Live,
): LensTitle {
  const { summary, message } = absenceOf(object, site.features, view);
  return {
    icon: NO_STATE,
    text: summary,
    tooltip: live?.is === "present" ? `${message} It does exist in ${view.place}.` : message,
  };
}

function notFound(objects: readonly ObjectRef[], live: Live, { place }: StatusView): LensTitle {
  const tooltip = `Undrift looked for ${listOf(objects.map(describeRef))}, with your credentials.`;
  return { icon: NO_STATE, text: `Not found in ${place}${ageOf(live)}`, tooltip };
}

/** Whether the manifest has one of our annotations that the live object lacks. */
export function isUnapplied(differences: readonly FieldDifference[]): boolean {
  return differences.some(({ change, path }) => change === "added" && familyOf(String(path.at(-1))));
}

/** The manifest against the live object. Undefined if they agree, or it has not been read. */
export function ofDifferences(reading: ManifestState, { place }: StatusView): LensTitle | undefined {
  const { match, target, liveOf, differences, isRewritten } = reading;
  const live = target && liveOf(target);
  if (!target || !live) return undefined;
  if (live.is === "unreadable") {
    const text = `Not compared with ${place}: ${live.refused ? "you may not read it" : "it cannot be read"}`;
    return { icon: live.refused ? "lock" : "debug-disconnect", text, tooltip: live.problem };
  }
  if (differences.length === 0) return undefined;
  const other = match.type === "guess" ? `${qualifiedName(target)} in ${place}` : place;
  const fields = `${count(differences.length, "field differs", "fields differ")} from ${other}`;
  const overlay = isRewritten ? " An overlay changes this file on its way, which may be the cause." : "";
  return {
    icon: "diff",
    text: `${isUnapplied(differences) ? `Not applied in ${place}` : `${fields}${isRewritten ? ", before overlays" : ""}`}${ageOf(live)}`,
    tooltip: `The manifest differs from ${describeRef(target)} in ${listOf(
      differences.map(({ field }) => field),
      5,
    )}.${overlay} Click to compare.`,
  };
}

/** `A change: 3 mirrors, restarts 4 workloads` */
export function ofImpact({ impact, differences }: ManifestState, view: StatusView): LensTitle | undefined {
  if (!impact) return undefined;
  const { mirrors, restarts, bystanders } = impact;
  const all = [...mirrors, ...restarts, ...bystanders];
  if (all.length === 0) return undefined;
  const effects = [
    ...(mirrors.length > 0 ? [`updates ${count(mirrors.length, "mirror")}`] : []),
    `restarts ${restarts.length > 0 ? count(restarts.length, "workload") : "nothing"}`,
  ];
  const named = (label: string, findings: readonly Finding[]): string[] =>
    findings.length > 0
      ? [
          `${label}: ${listOf(
            findings.map(({ object }) => describeRef(object)),
            5,
          )}.`,
        ]
      : [];
  const lead = changedKeys(differences).length > 0 ? "Applying this" : "A change";
  return {
    icon: "references",
    text: [`${lead} ${effects.join(", ")}`, ...doubtsOf(all, view), ...modesOf(view)].join(" · "),
    tooltip: [
      ...named("Updated", mirrors),
      ...named("Restarted", restarts),
      ...named("Not restarted", bystanders),
      "Click to explain.",
    ].join(" "),
  };
}

/** The traffic that these objects cause. A finding on a busy object says its writes already. */
export function ofRates(
  objects: readonly ObjectRef[],
  findings: readonly Finding[],
  view: StatusView,
): LensTitle | undefined {
  const { rates } = view.status;
  const isHere = ({ object }: { object: ObjectRef }): boolean =>
    objects.some((one) => isSameObject(one, object));
  const observed = findings.some(({ feature }) => feature === "observe")
    ? []
    : rates.observedWrites.filter(isHere);
  const requests = sumOf(rates.causes.filter(isHere), ({ recent }) => recent);
  const writes = sumOf(observed, ({ recent }) => recent);
  if (!view.live || Math.max(requests, writes) < LEAST_RATE_SHOWN) return undefined;
  const parts = [
    requests > 0 && `${count(requests, "request")} by Undrift`,
    writes > 0 &&
      `${count(writes, "observed write")} by ${listOf([...new Set(observed.map(({ manager }) => manager))], 2)}`,
  ];
  return {
    icon: "pulse",
    text: `${parts.filter(Boolean).join(", ")} in the ${describeWindow(rates)}`,
    tooltip: `Undrift's own requests are counted exactly.${writes > 0 ? ` ${OBSERVED_WRITES_CAVEAT}` : ""}`,
  };
}

function ageOf(live: Live): string {
  const readAt = "readAt" in live ? live.readAt : undefined;
  const ageMs = Date.now() - (readAt ?? Number.POSITIVE_INFINITY);
  return ageMs > 90_000 ? ` · read ${formatDuration(ageMs)} ago` : "";
}

function doubtsOf(findings: readonly Finding[], view: StatusView): string[] {
  if (!view.live) return [describeAge(view)];
  if (laggingWatchers(view.status).length === 0) return [];
  const stale = describeStale([
    ...new Set(findings.flatMap((finding) => view.status.staleWatchersUnder(finding))),
  ]);
  return stale ? [stale] : [];
}

function modesOf({ status }: StatusView): string[] {
  const { paused, dryRun, loaded } = status.agent;
  return [!loaded && "agent loading", paused && "agent paused", dryRun && "observing only"].filter(
    (mode) => mode !== false,
  );
}
