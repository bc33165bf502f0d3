import type { ReloadSettings } from "../../../../agent/reload/settings";
import { groupOf } from "../../../kube/objects";
import { withOnlyKeys, withoutRestart } from "../../../protocol/details";
import type { FindingAction } from "../../../protocol/findings";
import type { Condition, Report } from "../../../protocol/report";
import { ROLLOUT } from "../../rollout/annotations";
import { type BySourceKind, parsePausePeriod, SOURCE_KINDS } from "../annotations";
import type { ConfigDependency } from "../model/dependency-index";
import type { WorkloadProgress } from "../model/progress";
import { parseSourceKeys, type WorkloadRecord } from "../model/record";
import { sourceRef } from "../model/source";
import { STAMP_MANAGER, type Workload } from "../model/workload";
import type { NameMatcher } from "../names";
import { suggestOptIn } from "../plan/eviction";
import { describeSources } from "../plan/waits";
import { invalidDuration, invalidWindow, skippedEntry } from "../problems";
import { restarts } from "../restart-rules";
import { describeLinks, idleCondition } from "./idle";

export interface Facts {
  workload: Workload;
  dependencies: readonly ConfigDependency[];
  matchers: BySourceKind<NameMatcher> | undefined;
  record: WorkloadRecord;
  progress: WorkloadProgress;
  settings: ReloadSettings;
}

const REVERTS_TO_REPORT = 2;

/** The workload's own finding comes first. `wait` says why a restart has not begun, if one is due. */
export function reportOn(facts: Facts, wait: Condition | undefined): Report[] {
  const { workload, dependencies, settings } = facts;
  const condition =
    wait ?? ofLastReload(facts) ?? ofDoubts(facts) ?? idleCondition(workload, dependencies, settings);
  if (!workload.annotated && condition.state === "inactive") return [];

  const missed = workload.unwatched?.names.map((name) => ({ kind: "ConfigMap" as const, name })) ?? [];
  const main: Report = {
    object: workload.meta,
    ...suggestOptIn(condition, workload),
    related: [...dependencies, ...missed].map((source) => sourceRef(source, workload.meta.namespace)),
    origin: workload.origin,
    details: describeEffects(facts),
    actions: actionsFor(workload, condition),
  };
  return [
    main,
    ...[...ofBadInput(facts), ...ofReverts(facts)].map((report) => ({
      object: workload.meta,
      ...suggestOptIn(report, workload),
    })),
  ];
}

/** The table's decision on each source, with what else decides whether a change really restarts the pods. */
function describeEffects({ workload, dependencies, settings }: Facts): string[] {
  return describeLinks(workload, dependencies, settings).map((line, index) => {
    const dependency = dependencies[index];
    if (!dependency || !restarts(dependency.decision)) return line;
    if (workload.kind === "Owner" && !workload.optedInToRollout)
      return withoutRestart(dependency, `its pods can only be evicted, and it lacks ${ROLLOUT}: "true"`);
    const keys =
      workload.usedKeysOnly && dependency.decision !== "Named" ? dependency.reference?.keys : undefined;
    return keys ? withOnlyKeys(line, keys) : line;
  });
}

function actionsFor({ kind, meta }: Workload, { state, reason }: Condition): FindingAction[] {
  const restart: FindingAction[] = ["Job", "CronJob", "Owner"].includes(kind) ? [] : ["restart"];
  if (meta.paused) return ["resume", ...restart];
  const nothingToPause = state === "inactive" || reason === "NothingToWatch";
  // A pause on the namespace or the agent is lifted there.
  return nothingToPause || reason === "Paused" ? restart : ["pause", ...restart];
}

function ofLastReload({ record: { last }, progress, workload }: Facts): Condition | undefined {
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
      summary: `reload stalled: ${progress.cause.split(":")[0]}`,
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

function ofDoubts({ dependencies, record }: Facts): Condition | undefined {
  const sources = dependencies.filter(
    ({ key, decision }) => restarts(decision) && record.sources[key]?.doubted,
  );
  if (sources.length === 0) return undefined;
  const doubted = describeSources(sources);
  const message = `Its stamp is for an earlier version of ${doubted}, so a change may have been missed before Undrift first saw it; restart it if its pods are older than that change.`;
  return {
    state: "drifted",
    reason: "StampDiffers",
    summary: `may have missed a change to ${doubted}`,
    message,
  };
}

function ofBadInput({
  workload: { pausePeriod = "", window },
  matchers,
  settings: { keys },
}: Facts): Condition[] {
  const invalid = (reason: string, summary: string, message: string): Condition => ({
    state: "error",
    reason,
    summary,
    message,
  });
  const patterns = SOURCE_KINDS.flatMap((kind) =>
    (matchers?.[kind].problems.slice(0, 1) ?? []).map((problem) => skippedEntry(keys.reload[kind], problem)),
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

function ofReverts({
  record: { reverts, last },
  workload: { meta },
}: Facts): (Condition & Pick<Report, "details">)[] {
  if (!reverts || reverts.count < REVERTS_TO_REPORT || last?.stamp) return [];
  const rival = reverts.by ?? "another client";
  const rule = `{group: ${groupOf(meta.apiVersion)}, kind: ${meta.kind}, name: ${meta.name}, managedFieldsManagers: [${STAMP_MANAGER}]}`;
  return [
    {
      state: "drifted",
      reason: "Reverted",
      summary: `stamps keep being removed by ${rival}`,
      message: `${rival} has removed the last ${reverts.count} stamps, which restarts the pods again or keeps old ones; tell it to leave the fields of ${STAMP_MANAGER} alone.`,
      details: [
        `Argo CD: set syncOptions: [RespectIgnoreDifferences=true] and ignoreDifferences: [${rule}]`,
        "Flux Kustomization: annotate the manifest with kustomize.toolkit.fluxcd.io/ssa: Merge",
        `Flux HelmRelease, with --reload-strategy=annotations: set driftDetection.ignore: [{paths: [/spec/template/metadata/annotations], target: {kind: ${meta.kind}, name: ${meta.name}}}]`,
      ],
    },
  ];
}
