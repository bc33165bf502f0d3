import { describeRef } from "../kube/objects";
import { count, listOf } from "../util/text";
import { type Change, EFFECTS, type Effect, type Preview } from "./result";

interface Section {
  title: string;
  rows: { object: string; detail: string }[];
}

const TITLES: Record<Effect["effect"], string> = {
  "delete-mirror": "Mirrors deleted",
  "stays-stale": "Left stale",
  evict: "Pods evicted",
  restart: "Restarted",
  "update-mirror": "Mirrors updated",
  "create-mirror": "Mirrors created",
};

const MAX_FIELDS = 20;
/** GitHub refuses a comment of more than 65,536 characters. */
const MAX_MARKDOWN_PER_SECTION = 6000;

/** `updates 1 mirror, deletes 2, restarts 1 workload`. Empty if nothing follows from the changes. */
export function summarizeEffects(effects: readonly Effect[]): string {
  const amountOf = (effect: Effect["effect"]): number =>
    effects.filter((one) => one.effect === effect).length;
  const mirrors = (["update", "create", "delete"] as const)
    .map((verb) => ({ verb, amount: amountOf(`${verb}-mirror`) }))
    .filter(({ amount }) => amount > 0)
    .map(({ verb, amount }, index) => `${verb}s ${index === 0 ? count(amount, "mirror") : amount}`);
  const [restarts, evictions] = [amountOf("restart"), amountOf("evict")];
  const stale = effects.filter(({ effect }) => effect === "stays-stale");
  const staleMirrors = stale.filter(
    ({ object }) => object.kind === "Secret" || object.kind === "ConfigMap",
  ).length;
  const staleCounts = [
    ...(stale.length > staleMirrors ? [count(stale.length - staleMirrors, "workload")] : []),
    ...(staleMirrors > 0 ? [count(staleMirrors, "mirror")] : []),
  ];
  return [
    ...mirrors,
    ...(restarts > 0 ? [`restarts ${count(restarts, "workload")}`] : []),
    ...(evictions > 0 ? [`evicts the pods of ${count(evictions, "workload")}`] : []),
    ...(stale.length > 0 ? [`leaves ${listOf(staleCounts)} stale`] : []),
  ].join(", ");
}

function headlineOf({ changes, effects, complete }: Preview): string {
  const caveat = complete ? "" : " Some of it could not be previewed.";
  if (changes.length === 0) return `Applying this changes nothing.${caveat}`;
  const summary = summarizeEffects(effects);
  const sequel = summary ? `Undrift then ${summary}.` : complete ? "Undrift then has nothing to do." : "";
  return `Applying this changes ${count(changes.length, "object")}. ${sequel}`.trim() + caveat;
}

/** Deletions come first. */
function sectionsOf({ changes, effects }: Preview): Section[] {
  const changed = (title: string, kind: Change["change"]): Section => ({
    title,
    rows: changes
      .filter(({ change }) => change === kind)
      .map((change) => ({ object: describeRef(change.object), detail: describeFields(change) })),
  });
  const followed = EFFECTS.map((kind) => ({
    title: TITLES[kind],
    rows: effects
      .filter(({ effect }) => effect === kind)
      .map(({ object, message }) => ({ object: describeRef(object), detail: message })),
  }));
  return [
    changed("Deleted", "delete"),
    ...followed,
    changed("Changed", "update"),
    changed("Created", "create"),
  ].filter(({ rows }) => rows.length > 0);
}

function describeFields({ fields, rollsOut }: Change): string {
  const names = fields.map(({ field, change }) => (change === "changed" ? field : `${field} (${change})`));
  return `${listOf(names, MAX_FIELDS)}${rollsOut ? ". Kubernetes replaces its pods." : ""}`;
}

export function previewAsText(preview: Preview): string[] {
  return [
    headlineOf(preview),
    ...sectionsOf(preview).flatMap(({ title, rows }) => [
      "",
      `${title} (${rows.length})`,
      ...rows.flatMap(({ object, detail }) => [`  ${object}`, ...(detail ? [`    ${detail}`] : [])]),
    ]),
    ...(preview.notes.length > 0 ? ["", "Notes", ...preview.notes.map((note) => `  ${note}`)] : []),
  ];
}

export function previewAsMarkdown(preview: Preview): string[] {
  const listOfLines = (lines: readonly string[]): string[] => {
    let room = MAX_MARKDOWN_PER_SECTION;
    const shown = lines.filter((line) => {
      room -= line.length + 1;
      return room >= 0;
    });
    return shown.length < lines.length ? [...shown, `- and ${lines.length - shown.length} more`] : shown;
  };
  const section = (title: string, lines: readonly string[]): string[] => [
    "",
    `#### ${title}`,
    "",
    ...listOfLines(lines),
  ];
  return [
    `**${headlineOf(preview)}**`,
    ...sectionsOf(preview).flatMap(({ title, rows }) =>
      section(
        `${title} (${rows.length})`,
        rows.map(
          ({ object, detail }) => `- **${escapeMarkdown(object)}**${detail && `: ${escapeMarkdown(detail)}`}`,
        ),
      ),
    ),
    ...(preview.notes.length > 0
      ? section(
          "Notes",
          preview.notes.map((note) => `- ${escapeMarkdown(note)}`),
        )
      : []),
  ];
}

/** Names come from a pull request, and must not become markup, a link or a mention in its comment. */
function escapeMarkdown(text: string): string {
  return text.replace(/[\\`*_[\]<>&|~$]/g, "\\$&").replace(/[@#]|:(?=\/\/)|www(?=\.)/g, "$&<!---->");
}
