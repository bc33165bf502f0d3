import { isDeepStrictEqual } from "node:util";
import { matchesSelector } from "../../../kube/selector";
import { formatDuration } from "../../../util/duration";
import { PAUSED, ROLLOUT_PAUSED } from "../../common/annotations";
import { isOpen } from "../../common/maintenance-window";
import type { Pod } from "../../common/replace/pod";
import type { Wait } from "../../common/replace/roll";
import { MAX_LEAVES } from "../leaves";
import type { Owner } from "../model/owner";
import type { JudgedPod, Observation } from "./assess";

const MINUTE_MS = 60_000;

export interface Stillness {
  /** When the revision or a size last changed. */
  since: number;
  settleMs: number;
}

/** What it is about the owner that keeps a new eviction from starting. */
export function findHold(
  owner: Owner,
  pods: readonly Pod[],
  still: Stillness,
  now: number,
): Wait | undefined {
  return findStop(owner) ?? findClosedWindow(owner, now) ?? findUnrest(owner, pods, still, now);
}

/** What stops a roll until a person acts. */
export function findStop({ deleting, stopped, settings, lints, pausedBy }: Owner): Wait | undefined {
  const error = lints.find(({ severity }) => severity === "error");
  if (deleting) return wait("pending", "OwnerDeleting", "being deleted", "The owner is being deleted.");
  if (error) return wait("error", error.code, `invalid ${error.path.at(-1)}`, error.message);
  if (stopped || settings.paused) {
    return wait(
      "blocked",
      "Paused",
      "paused",
      `Undrift evicts no pod while ${stopped ? PAUSED : ROLLOUT_PAUSED} is set.`,
    );
  }
  if (pausedBy === undefined) return undefined;
  const message = `Undrift evicts no pod while ${pausedBy} is set, because it might not be recreated.`;
  return wait("blocked", "OperatorPaused", "operator paused", message);
}

/** No size counts a pod that is in no group, so nothing else would miss it. */
export function findMissing({ needs = [] }: Owner, pods: readonly JudgedPod[]): Wait | undefined {
  const others = pods.filter(({ group }) => group === undefined);
  const missing = needs.find(
    ({ selector }) => !others.some(({ labels }) => matchesSelector(selector, labels)),
  );
  if (!missing) return undefined;
  const message = `The owner has no ${missing.name} pod, so Undrift evicts none until its operator has made one.`;
  return wait("blocked", "PodUnavailable", `the ${missing.name} is missing`, message);
}

/** A pod that cannot be compared may be outdated, or a canary that lacks the change. */
export function findTooLarge(pods: readonly JudgedPod[]): Wait | undefined {
  const pod = pods.find(({ tooLarge }) => tooLarge);
  if (!pod) return undefined;
  const message = `Undrift cannot compare ${pod.name} with the spec and so evicts no pod; it compares pods of up to ${MAX_LEAVES} values.`;
  return wait("error", "TooLarge", `${pod.name} is too large to compare`, message);
}

/** Whether an eviction that was allowed by what was `seen` is allowed still. */
export function gatesStand(seen: Observation, latest: Observation, now: number): boolean {
  const [before, after] = [seen, latest].map(({ owner, pods }) => ({
    owner,
    pods: pods.map(({ uid, labels, ready, since, terminating }) => [uid, labels, ready, since, terminating]),
  }));
  return isDeepStrictEqual(before, after) && !findClosedWindow(latest.owner, now);
}

function findClosedWindow({ settings: { window } }: Owner, now: number): Wait | undefined {
  if (!window || isOpen(window, now)) return undefined;
  const message = `Undrift evicts pods only in the window ${window.text}.`;
  const until = now - (now % MINUTE_MS) + MINUTE_MS;
  return { ...wait("pending", "WindowClosed", "waiting for the window", message), until };
}

function findUnrest(
  owner: Owner,
  pods: readonly Pod[],
  { since, settleMs }: Stillness,
  now: number,
): Wait | undefined {
  if (now < since + settleMs) {
    const message = `Undrift begins once the spec has been still for ${formatDuration(settleMs)}.`;
    return { ...wait("pending", "Settling", "about to roll", message), until: since + settleMs };
  }
  // A pod that is not ready is left to the machine, which may have to replace it first.
  const stranger =
    owner.readyMembers && pods.find(({ name, ready }) => ready && !owner.readyMembers?.includes(name));
  const unsettled = owner.unsettled ?? (stranger && `it does not list ${stranger.name} as a ready member`);
  if (!unsettled) return undefined;
  return wait(
    "pending",
    "OperatorBusy",
    "waiting for the operator",
    `Undrift evicts no pod yet, because ${unsettled}.`,
  );
}

function wait(state: Wait["state"], reason: string, summary: string, message: string): Wait {
  return { state, reason, summary, message };
}
