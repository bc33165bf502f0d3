import type { StatusView } from "../../shared/client/status/status-view";
import { knownDomainOf } from "../../shared/features/domains";
import { describeRef, qualifiedName } from "../../shared/kube/objects";
import type { FieldDifference } from "../../shared/manifests/diff/compare";
import { count, listOf } from "../../shared/util/text";
import type { ManifestState } from "../documents/manifest-state";
import type { LensTitle } from "./lens";
import { readAgeSuffix } from "./title-suffixes";

/** The manifest against the live object. Undefined if they agree, or it has not been read. */
export function diffTitle(manifestState: ManifestState, view: StatusView): LensTitle | undefined {
  const {
    match,
    target,
    liveStateOf,
    differences,
    rendered,
    environment: place = view.place,
  } = manifestState;
  const live = target && liveStateOf(target);
  if (!target || !live) return undefined;
  if (live.is === "unreadable") {
    const text = `Not compared with ${place}: ${live.refused ? "you may not read it" : "it cannot be read"}`;
    return { icon: live.refused ? "lock" : "debug-disconnect", text, tooltip: live.problem };
  }
  if (differences.length === 0) return undefined;
  const other = match.type === "guess" ? `${qualifiedName(target)} in ${place}` : place;
  const fields = `${count(differences.length, "field differs", "fields differ")} from ${other}`;
  const files = differences
    .flatMap((difference) => rendered?.sourcesOf(difference) ?? [])
    .map(({ file }) => file);
  const others = [...new Set(files)].filter((file) => file !== rendered?.traced.contribution.file);
  const overlay =
    others.length > 0
      ? ` See the marks in ${listOf(others.map((file) => file.split("/").slice(-2).join("/")))}.`
      : "";
  return {
    icon: "diff",
    text: `${isUnapplied(differences) ? `Not applied in ${place}` : fields}${readAgeSuffix(live)}`,
    tooltip: `The manifest differs from ${describeRef(target)} in ${listOf(
      differences.map(({ field }) => field),
      5,
    )}.${overlay} Click to compare.`,
  };
}

/** Whether the manifest has one of our annotations that the live object lacks. */
export function isUnapplied(differences: readonly FieldDifference[]): boolean {
  return differences.some(({ change, path }) => change === "added" && knownDomainOf(String(path.at(-1))));
}
