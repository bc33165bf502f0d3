import { MISSING_SOURCE_RULE, withOnlyKeys, withoutRestart } from "../../../protocol/details";
import type { Report } from "../../common/report";
import { ROLLOUT } from "../../rollout/annotations";
import type { ConfigDependency } from "../model/dependency-index";
import { ABSENT } from "../model/record";
import { sourceRef } from "../model/source";
import { keysThatCount } from "../plan/baseline";
import { lacksOptIn } from "../plan/exemptions";
import type { ReloadInput, ReloadStatus } from "../plan/plan";
import { describeSource, type LocalSourceRef, sourceKey } from "../references";
import { explainDecision, restarts } from "../restart-rules";

interface DescribedEffect {
  source: LocalSourceRef;
  restarts: boolean;
  rule: string;
  keys?: string[];
  hasBaseline?: true;
  /** The same for people, in the fixed form that 0.1.0 clients read. */
  line: string;
}

const LACKS_OPT_IN = `its pods can only be evicted, and it lacks ${ROLLOUT}: "true"`;

/** What a change to each source would do to the workload. */
export function effectsOf(input: ReloadInput, status: ReloadStatus): Pick<Report, "effects" | "details"> {
  const { workload, dependencies, settings } = input;
  const unmounted = workload.unmounted
    .filter((source) => !dependencies.some(({ key }) => key === sourceKey(source)))
    .map((source): DescribedEffect => {
      const rule = `a change restarts nothing, because ${explainDecision("NotReferenced", source, settings.keys)}`;
      return { source, restarts: false, rule, line: `${describeSource(source)}: ${rule}` };
    });
  const all = [...dependencies.map((dependency) => effectOf(dependency, input, status)), ...unmounted];
  return {
    details: all.map(({ line }) => line),
    effects: all.map(({ line: _, source, ...effect }) => ({
      source: sourceRef(source, workload.meta.namespace),
      ...effect,
    })),
  };
}

function effectOf(dependency: ConfigDependency, input: ReloadInput, status: ReloadStatus): DescribedEffect {
  const { workload, settings } = input;
  const { decision } = dependency;
  const isAsked = restarts(decision);
  if (isAsked && lacksOptIn(workload)) {
    const rule = `a change restarts nothing, because ${LACKS_OPT_IN}`;
    return { source: dependency, restarts: false, rule, line: withoutRestart(dependency, LACKS_OPT_IN) };
  }

  const keys = isAsked ? keysThatCount(workload, dependency) : undefined;
  const sentence = `a change restarts ${isAsked ? "it" : "nothing"}, because ${explainDecision(decision, dependency, settings.keys)}`;
  const rule = keys ? withOnlyKeys(sentence, keys) : sentence;
  const exists = dependency.source !== undefined;
  const notFound = exists || decision === "SourceKindOff" ? "" : " (not found)";
  const awaitsCreation = isAsked && !exists && !creationRestarts(dependency, input, status);
  const exception = awaitsCreation
    ? MISSING_SOURCE_RULE
    : isAsked && status.exemption && `a change restarts nothing at present (${status.exemption.summary})`;
  return {
    source: dependency,
    restarts: isAsked && !exception,
    rule: exception || rule,
    keys: keys && [...keys],
    ...(!exists && hasBaseline(dependency, status) && { hasBaseline: true }),
    line: `${describeSource(dependency)}${notFound}: ${rule}`,
  };
}

/** A baseline outlives its source, so a source that comes back with other content has changed. */
function creationRestarts(
  dependency: ConfigDependency,
  { settings }: ReloadInput,
  status: ReloadStatus,
): boolean {
  // A SecretProviderClass appears with its first mount, which is never a change.
  if (dependency.kind === "SecretProviderClass") return false;
  return settings.onCreate || hasBaseline(dependency, status);
}

function hasBaseline({ key }: ConfigDependency, { record }: ReloadStatus): boolean {
  return (record.sources[key]?.content ?? ABSENT) !== ABSENT;
}
