import { isOpen } from "../../../shared/features/common/maintenance-window";
import { parsePausePeriod } from "../../../shared/features/reload/annotations";
import { describeSource, type SourceName } from "../../../shared/features/reload/references";
import { describeRef } from "../../../shared/kube/objects";
import { count, listOf } from "../../../shared/util/text";
import type { Verdict } from "../../engine/findings/findings";
import type { Setback } from "../../engine/write/write-result";
import type { Link } from "../dependencies";
import type { Gate } from "../restart-limiter";
import type { ReloadSettings } from "../settings";
import type { Workload } from "../workload";

// Why a restart that is due has not begun.

/** A mirror's source may be on another watch, whose changes do not wake the workload. */
const REPAIR_POLL_MS = 5000;
/** Longer than the wait between two attempts at a repair that fails. */
const REPAIR_PATIENCE_MS = 60_000;
const LEDGER_POLL_MS = 250;
const MINUTE_MS = 60_000;

export function describeSources(sources: readonly SourceName[]): string {
  return listOf(sources.map(describeSource)) || "its config";
}

/** Completes "Undrift did not". */
export function restartFor(due: readonly Link[]): string {
  return `restart it for the change to ${describeSources(due)}`;
}

function waiting(reason: string, summary: string, due: readonly Link[], when: string): Verdict {
  return {
    state: "pending",
    reason,
    summary,
    message: `${describeSources(due)} changed, and it restarts ${when}.`,
  };
}

export function debouncing(due: readonly Link[], againInMs: number): Setback {
  const summary = `about to restart: ${describeSources(due)} changed`;
  return { verdict: waiting("RestartDue", summary, due, "in a moment"), againInMs };
}

export function flapping(link: Link, againInMs: number): Setback {
  const writer = link.source?.meta.writer ?? "another client";
  const summary = `braked: ${writer} keeps changing ${describeSource(link)}`;
  const message = `${writer} keeps changing ${describeSource(link)}, so restarts come ever less often; its last value is rolled out once it stops.`;
  return { verdict: { state: "blocked", reason: "SourceKeepsChanging", summary, message }, againInMs };
}

/** `due` waits too, since new pods would start on what the mirrors hold. */
export function awaitingRepair(mirrors: readonly Link[], due: readonly Link[], awaitedMs: number): Setback {
  const names = describeSources(mirrors);
  if (awaitedMs >= REPAIR_PATIENCE_MS) {
    const held = due.length > 0 ? `the restart for ${describeSources(due)} is` : "restarts are";
    const message = `${names} differs from its source and is not being repaired, so ${held} held; see the mirror's finding, or remove its reflects annotation to run on what it holds.`;
    const summary = `held: ${names} is not repaired`;
    return {
      verdict: { state: "blocked", reason: "MirrorNotRepaired", summary, message },
      againInMs: REPAIR_POLL_MS,
    };
  }
  const message = `${names} no longer holds what its source gives it, so the pods keep what they have until the mirror is repaired.`;
  const verdict = {
    state: "pending",
    reason: "AwaitingMirror",
    summary: `waiting for the repair of ${names}`,
    message,
  } as const;
  return { verdict, againInMs: REPAIR_POLL_MS };
}

export function gated(gate: Gate, due: readonly Link[], { maxRolling }: ReloadSettings): Setback {
  if (gate.gate === "rate") return debouncing(due, gate.againInMs);
  if (gate.gate === "cap") {
    const when = `when fewer than ${count(maxRolling, "workload")} roll, as --reload-max-rolling says`;
    return { verdict: waiting("Queued", "waiting for other reloads", due, when) };
  }
  const stalled = listOf(gate.stalled.map(describeRef).sort());
  const message = `The change to ${describeSources(due)} has stalled ${stalled}, so this restart is held; correct the change, or restart it by hand.`;
  const summary = `held: ${gate.stalled.length} reloads have stalled`;
  return { verdict: { state: "blocked", reason: "HeldAfterStalls", summary, message } };
}

/** The workload's own annotations can put a restart off. One that cannot be read does too. */
export function settingsWait(
  { pausePeriod, window }: Workload,
  due: readonly Link[],
  now: number,
): Setback | undefined {
  if (parsePausePeriod(pausePeriod) === undefined || (window && "problem" in window)) {
    const verdict = waiting(
      "AwaitingCorrection",
      "restart due: correct the annotation",
      due,
      "once its annotations can be read",
    );
    return { verdict: { ...verdict, state: "blocked" } };
  }
  if (!window || isOpen(window, now)) return undefined;
  const verdict = waiting(
    "OutsideWindow",
    "restart waits for its window",
    due,
    `in the window ${window.text}`,
  );
  return { verdict, againInMs: MINUTE_MS - (now % MINUTE_MS) };
}

export function storingBaseline(): Setback {
  const message = "Undrift is storing what its sources hold now, and acts on each change from here on.";
  return {
    verdict: { state: "pending", reason: "StoringBaseline", summary: "taking a baseline", message },
    againInMs: LEDGER_POLL_MS,
  };
}

export function ledgerFull({ message }: Error): Verdict {
  return {
    state: "blocked",
    reason: "LedgerFull",
    summary: "ledger full",
    message: `Its baselines cannot be stored, because ${message}; narrow its patterns.`,
  };
}
