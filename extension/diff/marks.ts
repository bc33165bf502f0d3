import { type ShownState, type StatusView, show } from "../../shared/client/status/view";
import { describeRef, qualifiedName } from "../../shared/kube/objects";
import type { FieldDifference } from "../../shared/manifests/diff/compare";
import { CONCEALED } from "../../shared/manifests/diff/conceal";
import { lineOfContent, lineOfField, lineOfReference } from "../../shared/manifests/diff/locate";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import { siteFor, sitesOf } from "../../shared/manifests/parse/sites";
import { mirrorFieldsOf, podFieldsOf } from "../../shared/protocol/details";
import { type Finding, isProblem } from "../../shared/protocol/findings";
import { entryOf } from "../../shared/util/maps";
import { printable } from "../../shared/util/printable";
import { listOf, truncate } from "../../shared/util/text";
import type { ManifestState } from "../documents/manifest-state";
import { driftsOf, isBehindOn, runsOldConfig } from "./drifts";

/** Worst first. */
export const TONES = ["error", "warning", "info"] as const;
export type Tone = (typeof TONES)[number];

/** A few words at the end of a line, on how the cluster differs there. */
export interface Mark {
  line: number;
  tone: Tone;
  text: string;
}

const MAX_MARK_LENGTH = 160;
const MAX_VALUE_LENGTH = 60;
const MAX_PLACE_LENGTH = 30;

/** At most one for each line. */
export function marksFor(readings: readonly ManifestState[], view: StatusView | undefined): Mark[] {
  const byLine = new Map<number, Mark[]>();
  for (const mark of view ? readings.flatMap((reading) => marksOf(reading, view)) : [])
    entryOf(byLine, mark.line, () => []).push(mark);
  return [...byLine].map(([line, marks]) => ({
    line,
    tone: TONES.find((tone) => marks.some((mark) => mark.tone === tone)) ?? "info",
    text: printable(truncate([...new Set(marks.map(({ text }) => text))].join(" · "), MAX_MARK_LENGTH)),
  }));
}

function marksOf(reading: ManifestState, view: StatusView): Mark[] {
  const { manifest, findings, landings, differences } = reading;
  return [
    ...findings.flatMap((finding) =>
      ofFinding(finding, siteFor(sitesOf(manifest), finding.feature).line, view, manifest),
    ),
    ...landings.flatMap(({ site, findings: landed, objects }) =>
      landed.flatMap((finding) =>
        ofFinding(finding, site.line, view).map((mark) =>
          objects.length > 1 ? { ...mark, text: `${finding.object.name}: ${mark.text}` } : mark,
        ),
      ),
    ),
    ...ofOldReaders(reading, view),
    ...ofDifferences(differences, manifest, truncate(view.place, MAX_PLACE_LENGTH)),
  ];
}

/** A field is looked for only in the object's own manifest. Otherwise the mark is on the annotations. */
function ofFinding(finding: Finding, siteLine: number, view: StatusView, manifest?: Manifest): Mark[] {
  const { state, summary, doubt } = show(finding, view);
  const mark = (line: number | undefined, text: string): Mark => ({
    line: line ?? siteLine,
    tone: toneOf(state),
    text: doubt && text !== summary ? `${text} · ${doubt}` : text,
  });

  if (finding.feature === "rollout") {
    const fields = podFieldsOf(finding).map(({ group, field, difference }) =>
      mark(manifest && lineOfField(manifest, field, group), `${field}: ${difference}`),
    );
    return fields.length === 0 && isProblem(finding.state) && finding.state !== "error"
      ? [mark(undefined, summary)]
      : fields;
  }
  if (runsOldConfig(finding)) {
    const changed = finding.related.filter((source) => isBehindOn(finding, source));
    const lines = changed.flatMap((source) => (manifest && lineOfReference(manifest, source)) ?? []);
    const text = /\bpods\b/.test(finding.summary)
      ? finding.summary
      : `pods may run older config: ${finding.summary}`;
    return (lines.length > 0 ? lines : [undefined]).map((line) => mark(line, text));
  }

  const homes = new Map<string, string[]>();
  for (const mirror of driftsOf(finding, view.status)) {
    for (const field of mirrorFieldsOf(mirror))
      entryOf(homes, field, () => []).push(mirror.object.namespace ?? "");
  }
  return [...homes].map(([field, namespaces]) => {
    const where = finding.parent
      ? `from ${qualifiedName(finding.parent)}`
      : `in the mirror${namespaces.length > 1 ? "s" : ""} in ${listOf(namespaces)}`;
    return mark(
      manifest && lineOfContent(manifest, field),
      `${field.replace(/^data\.|^data\[(.*)\]$/, "$1")} differs ${where}`,
    );
  });
}

/** On a ConfigMap or a Secret: the workloads that have yet to take its last change in. */
function ofOldReaders({ manifest, target, dependents }: ManifestState, view: StatusView): Mark[] {
  const behind = dependents.filter(
    (finding) => target && runsOldConfig(finding) && isBehindOn(finding, target),
  );
  const [worst] = behind
    .map((finding) => show(finding, view))
    .sort((a, b) => TONES.indexOf(toneOf(a.state)) - TONES.indexOf(toneOf(b.state)));
  if (!worst) return [];
  const text = `${listOf(
    behind.map(({ object }) => describeRef(object)),
    2,
  )} may run on older data`;
  const line = lineOfContent(manifest, "data") ?? manifest.span.start.line;
  return [{ line, tone: toneOf(worst.state), text: worst.doubt ? `${text} · ${worst.doubt}` : text }];
}

/** What has been removed has no line of its own, and is listed at what held it. */
function ofDifferences(differences: readonly FieldDifference[], manifest: Manifest, place: string): Mark[] {
  const removed = new Map<number, string[]>();
  const marks: Mark[] = [];
  for (const difference of differences) {
    const { start } = manifest.spanOf(difference.path);
    const name = /(?:[\w-]*\[[^\]]*\]|[\w-]+)$/.exec(difference.field.slice(-MAX_MARK_LENGTH))?.[0] ?? "";
    // In flow style one line holds several fields.
    const lead = /^[\s"'-]*$/.test(manifest.source.before(start)) ? "" : `${name}: `;
    if (difference.change === "removed") entryOf(removed, start.line, () => []).push(name);
    else marks.push({ line: start.line, tone: "info", text: lead + describeLive(difference, place) });
  }
  for (const [line, names] of removed)
    marks.push({ line, tone: "info", text: `${place} still has ${listOf(names)}` });
  return marks;
}

function describeLive({ change, live }: FieldDifference, place: string): string {
  if (change === "added") return `not in ${place}`;
  const value =
    typeof live === "object" || live === undefined || live === CONCEALED ? undefined : String(live);
  const isBrief = value !== undefined && value.length <= MAX_VALUE_LENGTH && !value.includes("\n");
  return isBrief ? `${place} has ${value || '""'}` : `differs in ${place}`;
}

function toneOf(state: ShownState): Tone {
  return state === "error" || state === "blocked" ? "error" : state === "drifted" ? "warning" : "info";
}
