import type { ReloadReason } from "../../../protocol/reasons/reload";
import { count } from "../../../util/text";
import type { Condition, Report } from "../../common/report";
import { SOURCE_KINDS } from "../annotations";
import type { ConfigDependency } from "../model/dependency-index";
import type { ReloadSettings } from "../model/settings";
import { sourceRef } from "../model/source";
import type { Workload } from "../model/workload";
import { stampedHash } from "../plan/stamping";
import { describeSource, describeSources } from "../references";
import { explainDecision, restarts } from "../restart-rules";
import { NOTHING_TO_WATCH } from "../unwatched";

// The condition of a workload for which no restart is due or under way.

function inactive(reason: ReloadReason, summary: string, message: string): Condition {
  return { state: "inactive", reason, summary, message };
}

export function idleCondition(
  workload: Workload,
  dependencies: readonly ConfigDependency[],
  { keys, strategy }: ReloadSettings,
): Condition & Pick<Report, "fix" | "assumed"> {
  const watched = dependencies.filter(({ decision }) => restarts(decision));
  const { unwatched, rules } = workload;
  if (unwatched) {
    const { subject, message, fix, names } = unwatched;
    const where = `${names.length === 1 ? "is" : "are"} only in its arguments`;
    const [reason, summary]: [ReloadReason, string] =
      watched.length === 0
        ? ["NothingToWatch", `auto has nothing to watch: ${subject} ${where}`]
        : ["OnlyInArguments", `auto misses ${subject}, which ${where}`];
    return { state: "blocked", reason, summary, message, fix };
  }

  const present = watched.filter(({ source }) => source);
  if (present.length > 0) {
    const what = present.length === 1 ? describeSources(present) : count(present.length, "source");
    const message = `No change is outstanding; it restarts for changes to ${describeSources(present)}.`;
    const assumed = present
      .filter((dependency) => stampedHash(workload, dependency, strategy) !== dependency.source?.hash)
      .map((dependency) => sourceRef(dependency, workload.meta.namespace));
    return { state: "in-sync", reason: "Watching", summary: `watching ${what}`, message, assumed };
  }
  if (watched.length > 0) {
    const message = `It would restart for ${describeSources(watched)}, but the namespace has no such object.`;
    return inactive("SourceMissing", `not found: ${describeSources(watched)}`, message);
  }

  const [first] = dependencies;
  if (first && !restarts(first.decision)) {
    const message = `A change to ${describeSource(first)} restarts nothing, because ${explainDecision(first.decision, first, keys)}.`;
    return inactive(first.decision, `a change to ${describeSources(dependencies)} restarts nothing`, message);
  }
  const asks = SOURCE_KINDS.map((kind) => rules[kind]);
  if (asks.some(({ patterns }) => patterns.length > 0)) {
    return inactive(
      "NothingMatches",
      "its patterns match nothing",
      "No source in its namespace matches its reload annotation.",
    );
  }
  if (asks.some(({ auto }) => auto))
    return inactive("NothingToWatch", "auto has nothing to watch", NOTHING_TO_WATCH);
  if (asks.some(({ search }) => search)) {
    return inactive(
      "NothingToWatch",
      "search has nothing to watch",
      NOTHING_TO_WATCH.replace("auto", "search"),
    );
  }
  const message = `None of its annotations asks for restarts; set ${keys.auto}: "true".`;
  return inactive("NotAsked", "restarts not asked for", message);
}
