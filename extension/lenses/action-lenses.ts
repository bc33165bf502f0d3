import type { StatusView } from "../../shared/client/status/status-view";
import { describeRef } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { driftsOf } from "../diff/drifts";
import type { LiveMatch } from "../documents/live-match";
import type { ManifestState } from "../documents/manifest-state";
import type { ObjectArgument } from "../documents/object-argument";
import { escapeMarkup } from "../ui/escape";
import { ACTION_TITLES, actionsOf } from "../ui/icons";
import type { FilePosition, LensCommand } from "./lens";

/** Show Drift, Resync and the actions that the findings offer. */
export function actionLenses(
  argument: ObjectArgument,
  findings: readonly Finding[],
  view: StatusView,
): LensCommand[] {
  if (findings.length === 0) return [];
  const lens = (title: string, name: string): LensCommand => ({
    title,
    tooltip: escapeMarkup(`${title}: ${describeRef(argument.object)} in ${view.place}`),
    command: `undrift.${name}`,
    arguments: [argument],
  });
  return [
    ...(findings.some((finding) => driftsOf(finding, view.status).length > 0)
      ? [lens("Show Drift", "showDrift")]
      : []),
    lens("Resync", "resync"),
    ...actionsOf(findings).map((action) => lens(ACTION_TITLES[action], action)),
  ];
}

export function fixLenses(uri: string, { manifest, fixes }: ManifestState, line: number): LensCommand[] {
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

export function changeMatchLenses({ type }: LiveMatch, position: FilePosition): LensCommand[] {
  return type === "chosen"
    ? [{ title: "Change Match", command: "undrift.chooseMatch", arguments: [position] }]
    : [];
}
