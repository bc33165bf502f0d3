import type { ReloadSettings } from "../../../../agent/reload/settings";
import type { Condition, Report } from "../../../protocol/report";
import { count } from "../../../util/text";
import { SOURCE_KINDS } from "../annotations";
import type { ConfigDependency } from "../model/dependency-index";
import { sourceRef } from "../model/source";
import { stampedHash } from "../model/stamps";
import type { Workload } from "../model/workload";
import { describeSources } from "../plan/waits";
import { describeSource } from "../references";
import { explainDecision, restarts } from "../restart-rules";
import { NOTHING_TO_WATCH } from "../unwatched";

// What to say of a workload for which nothing is due or under way.

function inactive(reason: string, summary: string, message: string): Condition {
  return { state: "inactive", reason, summary, message };
}

/** Why no change at all restarts the workload. `excluded` is the reason that its namespace is out of scope. */
export function exemptionOf(
  { kind, owner, firstContainer, meta }: Workload,
  { kindsOff, webhook }: ReloadSettings,
  excluded: string | undefined,
): Condition | undefined {
  const never = (reason: string, summary: string, because: string): Condition =>
    inactive(reason, summary, `No change restarts it, because ${because}.`);
  if (excluded) return never("NamespaceExcluded", "namespace excluded from reloads", excluded);
  if (webhook) return never("WebhookOnly", "webhook only", "the agent runs with --webhook-url");
  if (kindsOff[kind]) return never("WorkloadKindOff", `${kind}s are not reloaded`, kindsOff[kind]);
  if (meta.deleting) return never("Terminating", "being deleted", "it is being deleted");
  if (kind === "Job" && owner?.kind === "CronJob") {
    return never("RunOfCronJob", "left to its CronJob", `it is one run of the CronJob ${owner.name}`);
  }
  if (firstContainer === undefined) {
    return never(
      "NoPodTemplate",
      "no pod template",
      "it has no pod template; annotate the workload that workloadRef names",
    );
  }
  return undefined;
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
    const [reason, summary] =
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
  if (first) {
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

/** A line for each source: what a change to it does, and why. */
export function describeLinks(
  { unmounted }: Workload,
  dependencies: readonly ConfigDependency[],
  { keys }: ReloadSettings,
): string[] {
  const unused = unmounted.filter(
    ({ kind, name }) =>
      !dependencies.some((dependency) => dependency.kind === kind && dependency.name === name),
  );
  const rows = [
    ...dependencies,
    ...unused.map((name) => ({ ...name, decision: "NotReferenced" as const, source: true })),
  ];
  return rows.map((row) => {
    const effect = restarts(row.decision) ? "restarts it" : "restarts nothing";
    const absent = row.source || row.decision === "SourceKindOff" ? "" : " (not found)";
    return `${describeSource(row)}${absent}: a change ${effect}, because ${explainDecision(row.decision, row, keys)}`;
  });
}
