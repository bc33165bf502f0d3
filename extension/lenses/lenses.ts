import { isDeepStrictEqual } from "node:util";
import { noticesFor, type StatusView } from "../../shared/client/status/view";
import { describeRef, type ObjectRef, qualifiedName } from "../../shared/kube/objects";
import { type Site, sitesOf } from "../../shared/manifests/parse/sites";
import type { Finding } from "../../shared/protocol/findings";
import { listOf } from "../../shared/util/text";
import { type ConnectionState, unopened } from "../connection/connection-state";
import { driftsOf } from "../diff/drifts";
import type { AnnotationTarget } from "../documents/annotation-targets";
import type { ManifestState } from "../documents/manifest-state";
import type { LiveMatch, Subject } from "../documents/subjects";
import { escapeMarkup } from "../ui/escape";
import { ACTION_TITLES, actionsOf } from "../ui/icons";
import { type InFile, type Lens, type LensCommand, type LensTitle, lensOf } from "./lens";
import * as verdicts from "./state-titles";

/** One line of lenses: a block of annotations, or the head of a manifest. */
interface Row {
  line: number;
  state: LensCommand[];
  actions: LensCommand[];
  /** More that is known. It comes last, since it is long and a narrow editor cuts the line off. */
  notes: LensCommand[];
}

interface Scene {
  uri: string;
  reading: ManifestState;
  outlook: NonNullable<ConnectionState>;
  view: StatusView;
}

export function lensesFor(uri: string, readings: readonly ManifestState[], outlook: ConnectionState): Lens[] {
  return readings.flatMap((reading) => {
    const view = outlook?.view;
    const rows = view ? rowsOf({ uri, reading, outlook, view }) : unconnectedRows(reading, outlook);
    return rows.flatMap(({ line, state, notes, actions }) =>
      [...state, ...fixLenses(uri, reading, line), ...actions, ...notes].map((command) => ({
        line,
        command,
      })),
    );
  });
}

/** A template's own annotations are shown by what they land on. */
function ownSites({ manifest, findings, landings }: ManifestState): Site[] {
  if (manifest.templateKeys.length > 0) return [];
  return sitesOf(manifest)
    .filter((site) => site.declared || findings.length > 0)
    .filter((site) => !landings.some((landing) => landing.site.line === site.line));
}

function unconnectedRows(reading: ManifestState, outlook: ConnectionState): Row[] {
  const sites = [...ownSites(reading), ...reading.landings.map(({ site }) => site)];
  return sites.map(({ line }) => ({ line, state: [connectionLens(outlook)], notes: [], actions: [] }));
}

function rowsOf(scene: Scene): Row[] {
  const { uri, reading, outlook, view } = scene;
  const { manifest, match, target, findings, differences } = reading;
  const head = manifest.span.start.line;
  const rows = [
    ...ownSites(reading).map((site) => ownRow(site, scene)),
    ...reading.landings.map((landing) => landingRow(landing, scene)),
  ];
  if (!target) return rows;

  const subject: Subject = { object: target, context: outlook.context, guessed: match.type === "guess" };
  const differing = optional(verdicts.ofDifferences(reading, view), "showDrift", {
    ...subject,
    manifest: { uri, line: head },
  });
  const impact = optional(verdicts.ofImpact(reading, view), "explain", subject);
  const rates = optional(verdicts.ofRates([target], findings, view), "showRates");
  const [main = { line: head, state: [], notes: [], actions: [] }, ...others] = rows;
  // The agent's silence is no news beside its cause.
  const isSilent = findings.length === 0 && reading.landings.every(({ objects }) => objects.length === 0);
  if (isSilent && verdicts.isUnapplied(differences))
    return [main, ...others].map((row) => ({ ...row, state: differing, notes: row === main ? impact : [] }));
  const state = isSilent && impact.length > 0 ? [] : main.state;
  return [
    { ...main, state, actions: [...differing, ...main.actions], notes: [...impact, ...rates, ...main.notes] },
    ...others,
  ];
}

function ownRow(site: Site, scene: Scene): Row {
  const { uri, reading, view } = scene;
  const { manifest, match, target } = reading;
  const place = { uri, line: manifest.span.start.line };
  if (match.type === "ambiguous") return choiceRow(site, match.candidates, place);
  const object = "object" in match ? match.object : (target ?? manifest.ref);
  if (!object) {
    const verdict = verdicts.ofUnknownName(manifest, site, view);
    return { line: site.line, state: [lensOf(verdict, "status.focus")], notes: [], actions: [] };
  }
  const findings = findingsAt(site, sitesOf(manifest), reading.findings);
  const verdict =
    findings.length > 0
      ? verdicts.ofFindings(findings, view)
      : verdicts.ofSilence(object, site, reading, view);
  return objectRow({ site, match, object, findings, verdict, place }, scene);
}

function landingRow(landing: AnnotationTarget, scene: Scene): Row {
  const { uri, reading, outlook, view } = scene;
  const { site, match, objects, findings } = landing;
  const place = { uri, line: site.line };
  if (match.type === "ambiguous") return choiceRow(site, match.candidates, place);
  const [object, second] = objects;
  if (!object) {
    const [sought = reading.target] = landing.missing;
    const verdict = verdicts.ofNoLanding(landing, reading, view);
    const subject = sought && { object: sought, context: outlook.context, features: site.features };
    const state = subject ? lensOf(verdict, "explain", subject) : lensOf(verdict, "status.focus");
    return {
      line: site.line,
      state: [state],
      notes: [],
      actions: view.live ? [] : [connectionLens(outlook)],
    };
  }

  const notes = optional(verdicts.ofRates(objects, findings, view), "showRates");
  if (!second) {
    const verdict =
      findings.length > 0
        ? verdicts.ofFindings(findings, view)
        : verdicts.ofNoLanding(landing, reading, view);
    return { ...objectRow({ site, match, object, findings, verdict, place }, scene), notes };
  }
  const guessed = match.type === "guess";
  const { icon, text, tooltip } = verdicts.ofSeveral(landing, view);
  const { context } = outlook;
  const among = objects.map((each): Subject => ({ object: each, context, guessed, features: site.features }));
  const verdict = {
    icon,
    text: `${guessed ? "Probably " : ""}${text}`,
    tooltip: `${tooltip} Click to choose one to explain.`,
  };
  const resync = { title: "Resync…", command: "undrift.resync", arguments: [{ among }] };
  return {
    line: site.line,
    state: [lensOf(verdict, "explain", { among })],
    notes,
    actions: [view.live ? resync : connectionLens(outlook), ...changeMatch(match, place)],
  };
}

interface Matched {
  site: Site;
  match: LiveMatch;
  object: ObjectRef;
  findings: readonly Finding[];
  verdict: LensTitle;
  place: InFile;
}

function objectRow(
  { site, match, object, findings, verdict, place }: Matched,
  { outlook, view }: Scene,
): Row {
  const subject: Subject = {
    object,
    context: outlook.context,
    guessed: match.type === "guess",
    features: site.features,
  };
  const named = `${qualifiedName(object)}: ${verdict.text}`;
  const text = match.type === "guess" ? `Probably ${named}` : match.type === "chosen" ? named : verdict.text;
  const tooltip = [verdict.tooltip, ...noticesFor(view.status.agent), "Click to explain."].join(" ");
  return {
    line: site.line,
    state: [lensOf({ ...verdict, text, tooltip }, "explain", subject)],
    notes: [],
    actions: [
      ...(view.live ? actionLenses(subject, findings, view) : [connectionLens(outlook)]),
      ...changeMatch(match, place),
    ],
  };
}

function choiceRow({ line }: Site, candidates: readonly ObjectRef[], place: InFile): Row {
  const tooltip = `The manifest does not say which it is: ${listOf(candidates.map(qualifiedName))}.`;
  const verdict = { icon: "question", text: `${candidates.length} possible matches: choose`, tooltip };
  return { line, state: [lensOf(verdict, "chooseMatch", place)], notes: [], actions: [] };
}

function changeMatch({ type }: LiveMatch, place: InFile): LensCommand[] {
  return type === "chosen"
    ? [{ title: "Change Match", command: "undrift.chooseMatch", arguments: [place] }]
    : [];
}

function optional(verdict: LensTitle | undefined, command: string, ...args: unknown[]): LensCommand[] {
  return verdict ? [lensOf(verdict, command, ...args)] : [];
}

/** A site shows the features that it asks for. The main site also takes those that none asks for. */
function findingsAt(site: Site, sites: readonly Site[], findings: readonly Finding[]): Finding[] {
  const isUnclaimed = (feature: string): boolean => !sites.some((other) => other.features.includes(feature));
  if (site.features.length === 0) return [...findings];
  return findings.filter(
    ({ feature }) =>
      site.features.includes(feature) || (site.line === sites[0]?.line && isUnclaimed(feature)),
  );
}

function fixLenses(uri: string, { manifest, fixes }: ManifestState, line: number): LensCommand[] {
  return fixes
    .filter(({ siteLine }) => siteLine === line)
    .map(({ title, id }) => ({
      // The key's domain would push the other lenses out of sight.
      title: `$(wrench) ${title.replace(/ \S+?\//, " ")}`,
      tooltip: title,
      command: "undrift.applyFix",
      arguments: [{ uri, line: manifest.span.start.line }, id],
    }));
}

function actionLenses(subject: Subject, findings: readonly Finding[], view: StatusView): LensCommand[] {
  if (findings.length === 0) return [];
  const lens = (title: string, name: string): LensCommand => ({
    title,
    tooltip: escapeMarkup(`${title}: ${describeRef(subject.object)} in ${view.place}`),
    command: `undrift.${name}`,
    arguments: [subject],
  });
  return [
    ...(findings.some((finding) => driftsOf(finding, view.status).length > 0)
      ? [lens("Show Drift", "showDrift")]
      : []),
    lens("Resync", "resync"),
    ...actionsOf(findings).map((action) => lens(ACTION_TITLES[action], action)),
  ];
}

function connectionLens(outlook: ConnectionState): LensCommand {
  if (!outlook) return { title: "$(plug) Connect Undrift to see live state", command: "undrift.connect" };
  const { link, context } = outlook;
  if (!("problem" in link))
    return {
      title: `$(loading~spin) Connecting to ${escapeMarkup(context)}`,
      command: "undrift.status.focus",
    };
  if (isDeepStrictEqual(outlook, unopened(context)))
    return lensOf(
      { icon: "plug", text: `Connect to ${context}`, tooltip: link.problem },
      "reconnect",
      context,
    );
  const verdict = (text: string): LensTitle => ({ icon: "debug-disconnect", text, tooltip: link.problem });
  const retrying =
    link.cause === "no-agent" && !outlook.view
      ? `No agent found in ${context}`
      : `Disconnected from ${context}, retrying`;
  return link.state === "stopped"
    ? lensOf(verdict(`Reconnect to ${context}`), "reconnect", context)
    : lensOf(verdict(retrying), "status.focus");
}
