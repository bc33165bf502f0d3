import { groupOf, type ObjectRef, refKey, refOf } from "../../../kube/objects";
import { isAppsKind } from "../../../kube/workloads";
import { type LastAction, NOT_FOUND } from "../../../protocol/finding-fields";
import type { FindingAction } from "../../../protocol/findings";
import type { ReloadReason } from "../../../protocol/reasons/reload";
import { count } from "../../../util/text";
import type { Condition, Report } from "../../common/report";
import { ROLLOUT } from "../../rollout/annotations";
import { parsePausePeriod, SOURCE_KINDS } from "../annotations";
import type { ConfigDependency } from "../model/dependency-index";
import { parseSourceKeys, type ReloadRecord } from "../model/record";
import { sourceRef } from "../model/source";
import { STAMP_MANAGER, type Workload } from "../model/workload";
import { failsInMs } from "../plan/availability";
import type { ReloadInput, ReloadStatus } from "../plan/plan";
import { OPT_IN_FIX } from "../plan/waits";
import { invalidDuration, invalidWindow, skippedEntry } from "../problems";
import { describeSources, type LocalSourceRef, sourceKey } from "../references";
import { restarts } from "../restart-rules";
import { effectsOf } from "./effects";
import { targetOf } from "./evidence";
import { idleCondition } from "./idle";

const REVERTS_TO_REPORT = 2;
/** With these reasons a stamp has replaced no pods, and eviction would. */
const CURED_BY_OPT_IN = [
  "RestartUndone",
  "Reverted",
  "OnDelete",
  "NeedsOptIn",
] as const satisfies readonly ReloadReason[];

const CURED_BY_ACCEPTANCE = [
  "PodsPredateConfig",
  "StampDiffers",
  "NoBaselines",
] as const satisfies readonly ReloadReason[];

/** The workload's main finding comes first. `wait` says what the workload waits for, if anything. */
export function reportOnWorkload(input: ReloadInput, status: ReloadStatus, wait?: Condition): Report[] {
  const { workload, dependencies, settings } = input;
  const condition =
    wait ??
    status.exemption ??
    ofOutage(input, status) ??
    ofLastReload(input, status) ??
    ofDoubts(input, status) ??
    idleCondition(workload, dependencies, settings, status.podCheck);
  if (!workload.annotated && condition.state === "inactive") return [];

  const refsOf = (sources: readonly LocalSourceRef[]) =>
    sources.map((source) => sourceRef(source, workload.meta.namespace));
  const missed = workload.unwatched?.names.map((name) => ({ kind: "ConfigMap" as const, name })) ?? [];
  const isAboutPods = condition.state !== "inactive" && condition.reason !== "StoringBaseline";
  const changed = isAboutPods ? changedSourcesOf(input, status) : [];
  const main: Report = {
    object: workload.meta,
    ...withOptInHint(condition, workload),
    related: refsOf([...dependencies, ...missed]),
    origin: workload.origin,
    actions: actionsFor(workload, condition),
    ...effectsOf(input, status),
    changedSources: isAboutPods ? refsOf(changed) : undefined,
    firstSources: firstSourcesOf(changed, input),
    resourceVersion: workload.meta.resourceVersion,
    sourceVersions: Object.fromEntries(
      dependencies
        .filter(({ decision }) => decision !== "SourceKindOff")
        .map(({ key, source }) => [key, source?.meta.resourceVersion ?? NOT_FOUND]),
    ),
    lastAction: lastActionOf(input, status),
  };
  const others = [...ofBadAnnotations(input), ...ofReverts(input, status)];
  return [main, ...others.map((report) => ({ object: workload.meta, ...withOptInHint(report, workload) }))];
}

/** Every source that has changed, or may have, since the oldest pod started, or whose reload has failed. */
function changedSourcesOf(input: ReloadInput, status: ReloadStatus): LocalSourceRef[] {
  const { last } = status.record;
  const newer = status.podCheck?.result === "outdated" ? status.podCheck.sources : [];
  const changed = [...status.due, ...status.awaitingRepair, ...doubtedSources(input, status), ...newer].map(
    sourceKey,
  );
  if (last && (last.phase !== "done" || ofOutage(input, status))) {
    // A restart that is known only from its marker may have no causes on record.
    const watched = input.dependencies.filter(({ decision }) => restarts(decision));
    changed.push(...(last.causes.length > 0 ? last.causes : watched.map(sourceKey)));
  }
  return parseSourceKeys([...new Set(changed)].sort());
}

function firstSourcesOf(
  changed: readonly LocalSourceRef[],
  { dependencies, workload }: ReloadInput,
): ObjectRef[] {
  const byKey = new Map(dependencies.map(({ key, firstSource }) => [key, firstSource?.source.meta]));
  const firsts = changed.map(
    (source) => byKey.get(sourceKey(source)) ?? sourceRef(source, workload.meta.namespace),
  );
  return [...new Map(firsts.map((first) => [refKey(first), refOf(first)])).values()];
}

function lastActionOf(input: ReloadInput, { record }: ReloadStatus): LastAction | undefined {
  const restart = record.restarted ?? (isOwnReload(record.last, input) ? record.last : undefined);
  if (!restart) return undefined;
  const sources = parseSourceKeys(restart.causes).map((source) =>
    sourceRef(source, input.workload.meta.namespace),
  );
  return { action: "reloaded", at: new Date(restart.at).toISOString(), sources };
}

/** A record of release 0.1.0 has no `restarted`, and its last reload may be another client's. */
function isOwnReload(last: ReloadRecord | undefined, { workload, marker, digest }: ReloadInput): boolean {
  if (!last || last.deferred) return false;
  if (last.stamp !== undefined || last.token !== undefined || workload.kind === "CronJob") return true;
  return (
    last.oldShape === undefined &&
    marker !== undefined &&
    (workload.kind === "Job" || marker.digest === digest)
  );
}

function withOptInHint(
  condition: Condition,
  { kind, optedInToRollout }: Workload,
): Condition & Pick<Report, "fix"> {
  const helps = CURED_BY_OPT_IN.some((reason) => reason === condition.reason);
  if (!helps || optedInToRollout || !isAppsKind(kind)) return condition;
  const message = `${condition.message} With ${ROLLOUT}: "true", Undrift evicts the pods and leaves the template alone.`;
  return { ...condition, message, fix: OPT_IN_FIX };
}

function actionsFor({ kind, meta }: Workload, { state, reason }: Condition): FindingAction[] {
  const remedies: FindingAction[] = ["Job", "CronJob", "Owner"].includes(kind) ? [] : ["restart"];
  if (CURED_BY_ACCEPTANCE.some((one) => one === reason)) remedies.push("accept");
  if (meta.paused) return ["resume", ...remedies];
  const nothingToPause = state === "inactive" || reason === "NothingToWatch";
  // A pause on the namespace or the agent is lifted there.
  return nothingToPause || reason === "Paused" ? remedies : ["pause", ...remedies];
}

function ofOutage({ workload, now }: ReloadInput, { record: { last } }: ReloadStatus): Condition | undefined {
  if (!last || !workload.replicas || failsInMs(last, workload, now) !== 0) return undefined;
  const { wanted, available } = workload.replicas;
  const causes = describeSources(parseSourceKeys(last.causes));
  const pods = workload.podSelector
    ? `pods -n ${workload.meta.namespace} -l '${workload.podSelector}'`
    : targetOf(workload);
  return {
    state: "blocked",
    reason: "UnavailableAfterReload",
    summary: `unavailable since the reload for ${causes}`,
    message: `It has ${available} of ${count(wanted, "pod")} available since soon after its restart for ${causes}; correct that change, or see why the pods fail: kubectl describe ${pods}`,
  };
}

function ofLastReload(
  { workload }: ReloadInput,
  { record: { last }, progress }: ReloadStatus,
): Condition | undefined {
  if (!last || last.phase === "done") return undefined;
  const causes = describeSources(parseSourceKeys(last.causes));
  if (last.phase === "undone") {
    const message = `${workload.lastManager ?? "Another client"} put the pod template back before the restart for ${causes} had finished, so old pods may still run; restart it by hand, as Undrift does not write a stamp twice.`;
    return {
      state: "drifted",
      reason: "RestartUndone",
      summary: "restart undone: old pods may still run",
      message,
    };
  }
  if (progress.state === "stalled") {
    const message = `The restart for ${causes} has stalled (${progress.cause.replace(/\.$/, "")}); look at its new pods.`;
    return {
      state: "blocked",
      reason: "ReloadStalled",
      summary: `reload stalled: ${progress.summary}`,
      message,
    };
  }
  if (progress.state === "waiting" && workload.pausedAt === undefined) {
    const message = `Pods still run from before the change to ${causes}, because ${progress.cause}.`;
    return {
      state: "blocked",
      reason: progress.reason,
      summary: `reload waiting: ${progress.summary}`,
      message,
    };
  }
  const detail = progress.state === "rolling" && progress.detail ? `: ${progress.detail}` : "";
  return {
    state: "pending",
    reason: "Reloading",
    summary: `reloading for ${causes}`,
    message: `It is being restarted for ${causes}${detail}.`,
  };
}

function doubtedSources({ dependencies }: ReloadInput, { record }: ReloadStatus): ConfigDependency[] {
  return dependencies.filter(({ key, decision }) => restarts(decision) && record.sources[key]?.doubted);
}

function ofDoubts(input: ReloadInput, status: ReloadStatus): Condition | undefined {
  const sources = doubtedSources(input, status);
  if (sources.length === 0 || status.podCheck?.result === "outdated") return undefined;
  const doubted = describeSources(sources);
  const message = `Its stamp is for an earlier version of ${doubted}, so a change may have been missed before Undrift first saw it; restart it if its pods are older than that change.`;
  return {
    state: "drifted",
    reason: "StampDiffers",
    summary: `may have missed a change to ${doubted}`,
    message,
  };
}

function ofBadAnnotations({
  workload: { pausePeriod = "", window },
  patternProblems,
  settings: { keys },
}: ReloadInput): Condition[] {
  const invalid = (reason: ReloadReason, summary: string, message: string): Condition => ({
    state: "error",
    reason,
    summary,
    message,
  });
  const patterns = SOURCE_KINDS.flatMap((kind) =>
    patternProblems[kind].slice(0, 1).map((problem) => skippedEntry(keys.reload[kind], problem)),
  );
  return [
    ...patterns.map((message) => invalid("InvalidPattern", "invalid pattern", message)),
    ...(parsePausePeriod(pausePeriod) === undefined
      ? [invalid("InvalidDuration", "invalid pause period", invalidDuration(keys.pausePeriod, pausePeriod))]
      : []),
    ...(window && "problem" in window
      ? [invalid("InvalidWindow", "invalid window", invalidWindow(window.problem))]
      : []),
  ];
}

function ofReverts(
  { workload: { meta } }: ReloadInput,
  { record: { reverts, last } }: ReloadStatus,
): (Condition & Pick<Report, "details">)[] {
  if (!reverts || reverts.count < REVERTS_TO_REPORT || last?.stamp) return [];
  const manager = reverts.by ?? "another client";
  const rule = `{group: ${groupOf(meta.apiVersion)}, kind: ${meta.kind}, name: ${meta.name}, managedFieldsManagers: [${STAMP_MANAGER}]}`;
  return [
    {
      state: "drifted",
      reason: "Reverted",
      summary: `stamps keep being removed by ${manager}`,
      message: `${manager} has removed the last ${reverts.count} stamps, which restarts the pods again or keeps old ones; tell it to leave the fields of ${STAMP_MANAGER} alone.`,
      details: [
        `Argo CD: set syncOptions: [RespectIgnoreDifferences=true] and ignoreDifferences: [${rule}]`,
        "Flux Kustomization: annotate the manifest with kustomize.toolkit.fluxcd.io/ssa: Merge",
        `Flux HelmRelease, with --reload-strategy=annotations: set driftDetection.ignore: [{paths: [/spec/template/metadata/annotations], target: {kind: ${meta.kind}, name: ${meta.name}}}]`,
      ],
    },
  ];
}
