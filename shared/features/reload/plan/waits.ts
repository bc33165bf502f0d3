import type { Requeue } from "../../../../agent/engine/write/write-result";
import type { RestartLimit } from "../../../../agent/reload/pacing/restart-limiter";
import type { ReloadSettings } from "../../../../agent/reload/settings";
import { describeRef } from "../../../kube/objects";
import type { Condition } from "../../../protocol/report";
import { count, listOf } from "../../../util/text";
import { isOpen } from "../../common/maintenance-window";
import { parsePausePeriod } from "../annotations";
import type { ConfigDependency } from "../model/dependency-index";
import type { Workload } from "../model/workload";
import { describeSource, type LocalSourceRef } from "../references";

// Why a restart that is due has not begun.

/** A mirror's source may be on another watch, whose changes do not wake the workload. */
const REPAIR_POLL_MS = 5000;
/** Longer than the wait between two attempts at a repair that fails. */
const REPAIR_TIMEOUT_MS = 60_000;
const LEDGER_POLL_MS = 250;
const MINUTE_MS = 60_000;

export function describeSources(sources: readonly LocalSourceRef[]): string {
  return listOf(sources.map(describeSource)) || "its config";
}

/** Completes "Undrift did not". */
export function restartFor(due: readonly ConfigDependency[]): string {
  return `restart it for the change to ${describeSources(due)}`;
}

function waiting(reason: string, summary: string, due: readonly ConfigDependency[], when: string): Condition {
  return {
    state: "pending",
    reason,
    summary,
    message: `${describeSources(due)} changed, and it restarts ${when}.`,
  };
}

export function debouncing(due: readonly ConfigDependency[], requeueAfterMs: number): Requeue {
  const summary = `about to restart: ${describeSources(due)} changed`;
  return { condition: waiting("RestartDue", summary, due, "in a moment"), requeueAfterMs };
}

export function flapping(dependency: ConfigDependency, requeueAfterMs: number): Requeue {
  const writer = dependency.source?.meta.writer ?? "another client";
  const summary = `braked: ${writer} keeps changing ${describeSource(dependency)}`;
  const message = `${writer} keeps changing ${describeSource(dependency)}, so restarts come ever less often; its last value is rolled out once it stops.`;
  return { condition: { state: "blocked", reason: "SourceKeepsChanging", summary, message }, requeueAfterMs };
}

/** `due` waits too, since new pods would start on what the mirrors hold. */
export function awaitingRepair(
  mirrors: readonly ConfigDependency[],
  due: readonly ConfigDependency[],
  awaitedMs: number,
): Requeue {
  const names = describeSources(mirrors);
  if (awaitedMs >= REPAIR_TIMEOUT_MS) {
    const held = due.length > 0 ? `the restart for ${describeSources(due)} is` : "restarts are";
    const message = `${names} differs from its source and is not being repaired, so ${held} held; see the mirror's finding, or remove its reflects annotation to run on what it holds.`;
    const summary = `held: ${names} is not repaired`;
    return {
      condition: { state: "blocked", reason: "MirrorNotRepaired", summary, message },
      requeueAfterMs: REPAIR_POLL_MS,
    };
  }
  const message = `${names} no longer holds what its source gives it, so the pods keep what they have until the mirror is repaired.`;
  const condition = {
    state: "pending",
    reason: "AwaitingMirror",
    summary: `waiting for the repair of ${names}`,
    message,
  } as const;
  return { condition, requeueAfterMs: REPAIR_POLL_MS };
}

export function gated(
  gate: RestartLimit,
  due: readonly ConfigDependency[],
  { maxRolling }: ReloadSettings,
): Requeue {
  if (gate.gate === "rate") return debouncing(due, gate.requeueAfterMs);
  if (gate.gate === "cap") {
    const when = `when fewer than ${count(maxRolling, "workload")} roll, as --reload-max-rolling says`;
    return { condition: waiting("Queued", "waiting for other reloads", due, when) };
  }
  const stalled = listOf(gate.stalled.map(describeRef).sort());
  const message = `The change to ${describeSources(due)} has stalled ${stalled}, so this restart is held; correct the change, or restart it by hand.`;
  const summary = `held: ${gate.stalled.length} reloads have stalled`;
  return { condition: { state: "blocked", reason: "HeldAfterStalls", summary, message } };
}

/** The workload's own annotations can put a restart off. One that cannot be read does too. */
export function settingsWait(
  { pausePeriod, window }: Workload,
  due: readonly ConfigDependency[],
  now: number,
): Requeue | undefined {
  if (parsePausePeriod(pausePeriod) === undefined || (window && "problem" in window)) {
    const condition = waiting(
      "AwaitingCorrection",
      "restart due: correct the annotation",
      due,
      "once its annotations can be read",
    );
    return { condition: { ...condition, state: "blocked" } };
  }
  if (!window || isOpen(window, now)) return undefined;
  const condition = waiting(
    "OutsideWindow",
    "restart waits for its window",
    due,
    `in the window ${window.text}`,
  );
  return { condition, requeueAfterMs: MINUTE_MS - (now % MINUTE_MS) };
}

export function storingBaseline(): Requeue {
  const message = "Undrift is storing what its sources hold now, and acts on each change from here on.";
  return {
    condition: { state: "pending", reason: "StoringBaseline", summary: "taking a baseline", message },
    requeueAfterMs: LEDGER_POLL_MS,
  };
}

export function ledgerFull({ message }: Error): Condition {
  return {
    state: "blocked",
    reason: "LedgerFull",
    summary: "ledger full",
    message: `Its baselines cannot be stored, because ${message}; narrow its patterns.`,
  };
}
