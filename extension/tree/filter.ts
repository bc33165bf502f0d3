import { watcherName } from "../../shared/client/explain/explain";
import { type StatusView, show } from "../../shared/client/status/view";
import { describeRef, refKey } from "../../shared/kube/objects";
import { type Finding, isProblem } from "../../shared/protocol/findings";
import { mayBeBehind, type WatcherStatus } from "../../shared/protocol/watchers";

/** It works on the agent's data and not on rows, so it finds what a long list has cut off. */
export interface Filter {
  text: string;
  problemsOnly: boolean;
}

export const NO_FILTER: Filter = { text: "", problemsOnly: false };

/** Undefined if it lets everything through. */
export function describeFilter({ text, problemsOnly }: Filter): string | undefined {
  if (!text.trim()) return problemsOnly ? "Showing only problems." : undefined;
  return `Showing only ${problemsOnly ? "problems that match" : "what matches"} "${text.trim()}".`;
}

/** A mirror brings its source along. What is unconfirmed counts as a problem, since it may hide one. */
export function passingFindings(view: StatusView, filter: Filter): Finding[] {
  const findings = [...view.status.findings.values()];
  if (!describeFilter(filter)) return findings;
  const words = wordsOf(filter);
  const passing = new Set(
    findings.filter((finding) => {
      const { object, parent, reason } = finding;
      const { state, summary } = show(finding, view);
      if (filter.problemsOnly && state !== "unconfirmed" && !isProblem(state)) return false;
      return (
        words.length === 0 ||
        fits(words, [describeRef(object), parent ? describeRef(parent) : "", state, reason, summary])
      );
    }),
  );
  const parents = new Set(
    [...passing].flatMap(({ feature, parent }) => (parent ? feature + refKey(parent) : [])),
  );
  if (parents.size === 0) return [...passing];
  return findings.filter((one) => passing.has(one) || parents.has(one.feature + refKey(one.object)));
}

export function watcherPasses(watcher: WatcherStatus, { live }: StatusView, filter: Filter): boolean {
  if (filter.problemsOnly && live && !mayBeBehind(watcher)) return false;
  return fits(wordsOf(filter), ["watcher", watcherName(watcher), watcher.state]);
}

function wordsOf({ text }: Filter): string[] {
  return text.toLowerCase().split(/\s+/).filter(Boolean);
}

function fits(words: readonly string[], fields: readonly string[]): boolean {
  const whole = fields.join(" ").toLowerCase();
  return words.every((word) => whole.includes(word));
}
