import { displayFinding } from "../../shared/client/status/display";
import type { StatusView } from "../../shared/client/status/status-view";
import { watcherName } from "../../shared/client/status/watchers";
import { describeRef, refKey } from "../../shared/kube/objects";
import { type Finding, isProblem } from "../../shared/protocol/findings";
import { mayBeBehind, type WatcherStatus } from "../../shared/protocol/watchers";

/** It is applied to the findings and not to the rows, so it also finds what a long list has cut off. */
export interface TreeFilter {
  text: string;
  problemsOnly: boolean;
}

export const NO_FILTER: TreeFilter = { text: "", problemsOnly: false };

/** Undefined if it lets everything through. */
export function describeFilter({ text, problemsOnly }: TreeFilter): string | undefined {
  if (!text.trim()) return problemsOnly ? "Showing only problems." : undefined;
  return `Showing only ${problemsOnly ? "problems that match" : "what matches"} "${text.trim()}".`;
}

/** A mirror that matches keeps its source in the tree. An unconfirmed finding counts as a problem. */
export function filterFindings(view: StatusView, filter: TreeFilter): Finding[] {
  const findings = [...view.status.findings.values()];
  if (!describeFilter(filter)) return findings;
  const words = wordsOf(filter);
  const passing = new Set(
    findings.filter((finding) => {
      const { object, parent, reason } = finding;
      const { state, summary } = displayFinding(finding, view);
      if (filter.problemsOnly && state !== "unconfirmed" && !isProblem(state)) return false;
      return (
        words.length === 0 ||
        containsAll(words, [describeRef(object), parent ? describeRef(parent) : "", state, reason, summary])
      );
    }),
  );
  const parents = new Set(
    [...passing].flatMap(({ feature, parent }) => (parent ? feature + refKey(parent) : [])),
  );
  if (parents.size === 0) return [...passing];
  return findings.filter((one) => passing.has(one) || parents.has(one.feature + refKey(one.object)));
}

export function watcherMatches(watcher: WatcherStatus, { live }: StatusView, filter: TreeFilter): boolean {
  if (filter.problemsOnly && live && !mayBeBehind(watcher)) return false;
  return containsAll(wordsOf(filter), ["watcher", watcherName(watcher), watcher.state]);
}

function wordsOf({ text }: TreeFilter): string[] {
  return text.toLowerCase().split(/\s+/).filter(Boolean);
}

function containsAll(words: readonly string[], fields: readonly string[]): boolean {
  const whole = fields.join(" ").toLowerCase();
  return words.every((word) => whole.includes(word));
}
