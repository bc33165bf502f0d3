import { formatDuration } from "../../../util/duration";
import { count, listOf } from "../../../util/text";
import { choose, sizeOf } from "./choose-pod";
import { availableAt } from "./pod";
import {
  type Halt,
  isReplacement,
  type Member,
  newRoll,
  type Roll,
  type Situation,
  type Step,
  type Wait,
} from "./roll";

export type Phase = "current" | "waiting" | "evicting" | "replacing" | "verifying" | "halted";

export interface Plan {
  roll: Roll;
  phase: Phase;
  /** To be evicted, once `roll` is stored. */
  evict?: Member;
  /** The pod that the phase is about. */
  pod?: Member;
  wait?: Wait;
  /** When time alone may change the plan. */
  wakeAt?: number;
}

/** What this process knows of the open step's last eviction request. */
export interface Attempt {
  /** Until then it may still take effect, so no other pod may be chosen. */
  inDoubtUntil: number;
  /** Why it was refused, and until when it is not sent again. */
  refusal?: Wait;
}

const HOUR_MS = 3_600_000;
const LEAST_FLAPPING = 10;

/** Takes a roll as far as it can go without a request. */
export function plan(stored: Roll, situation: Situation, attempt: Attempt, now: number): Plan {
  const roll = noteEviction(withNews(stored, situation), situation, now);
  const { step } = roll;
  if (step?.evictedAt === undefined) return planEviction(roll, situation, attempt, now);
  const followed = follow(roll, step, step.evictedAt, situation, now);
  return "phase" in followed ? followed : planEviction(followed, situation, attempt, now);
}

export function evicted(roll: Roll, step: Step, now: number): Roll {
  const evictions = [...roll.evictions.filter((at) => at > now - HOUR_MS), now];
  return { ...roll, step: { ...step, evictedAt: now }, evictions };
}

/** A retry lifts every halt and ban. A new revision lifts those that the old one earned. */
function withNews(roll: Roll, situation: Situation): Roll {
  const { revision, retry } = situation;
  if (retry !== undefined && retry !== roll.retry) {
    return { ...newRoll(situation), step: roll.halt ? undefined : roll.step };
  }
  if (revision === roll.revision) return roll;
  const halt = roll.halt?.reason === "Flapping" ? roll.halt : undefined;
  return { ...roll, revision, halt, made: [], replaced: 0 };
}

/** After a crash or a lost reply, the victim itself tells whether it was evicted. */
function noteEviction(roll: Roll, { pods }: Situation, now: number): Roll {
  const { step } = roll;
  if (!step || step.evictedAt !== undefined) return roll;
  const isUntouched = pods.some(({ uid, terminating }) => uid === step.victim.uid && !terminating);
  return isUntouched ? roll : evicted(roll, step, now);
}

/** Gives the roll with its step closed, or else the plan that waits for that. */
function follow(open: Roll, step: Step, evictedAt: number, situation: Situation, now: number): Plan | Roll {
  const { pods, timings, unsettled } = situation;
  const isSuperseded = step.revision !== open.revision;
  const victim = pods.find(({ uid }) => uid === step.victim.uid);
  const newcomers = pods.filter((pod) => isReplacement(step, pod) && !pod.terminating);
  const pod = newcomers.find(({ name }) => name === step.victim.name) ?? newcomers[0];
  const isNew = pod && !isSuperseded && !open.made.includes(pod.uid);
  // An operator may recreate a failing replacement without end, so those that are gone are forgotten.
  const present = new Set(pods.map(({ uid }) => uid));
  const roll = isNew ? { ...open, made: [...open.made.filter((uid) => present.has(uid)), pod.uid] } : open;
  const closed = { ...roll, step: undefined, halt: undefined };
  const patienceMs = timings.timeoutMs + step.victim.graceMs;
  const deadline = evictedAt + patienceMs;

  if (victim || !pod) {
    const { group = "" } = step.victim;
    const staying = pods.filter((one) => one.group === group && !one.terminating);
    const hasShrunk = !victim && staying.length >= (situation.sizes.get(group) ?? 0);
    if (hasShrunk || (isSuperseded && now >= deadline)) return closed;
    if (now < deadline) return { roll, phase: "replacing", wakeAt: deadline };
    const fault = victim
      ? "has not terminated; check its finalizers and node"
      : "has no replacement; check the operator";
    const message = `${step.victim.name} was evicted over ${formatDuration(patienceMs)} ago and ${fault}.`;
    return halted(roll, { reason: "NotRecreated", message });
  }
  if (isSuperseded) return closed;

  const isCanary = roll.replaced === 0;
  const isSame = isCanary && step.likeness !== undefined && pod.likeness === step.likeness;
  if (!unsettled && (pod.outdated.length > 0 || isSame)) {
    const fields = listOf(isSame ? step.fields : pod.outdated);
    const message = `${pod.name} came back without the change to ${fields}, so replacing pods does not help; check that the operator applies it.`;
    return { ...halted(closed, { reason: "NoEffect", message }), pod };
  }

  const provenAt = availableAt(pod, Math.max(timings.minReadyMs, isCanary ? timings.canaryMs : 0));
  if (provenAt <= now) {
    if (!unsettled) return { ...closed, replaced: roll.replaced + 1 };
    const wait = unjudged(pod, unsettled, now >= deadline);
    return {
      roll: { ...roll, halt: undefined },
      phase: "verifying",
      pod,
      wait,
      wakeAt: now < deadline ? deadline : undefined,
    };
  }
  if (now < deadline) return { roll, phase: "verifying", pod, wakeAt: Math.min(provenAt, deadline) };
  const message = `The replacement ${pod.name} did not become available within ${formatDuration(patienceMs)}; correct the spec, or find out what holds the pod up.`;
  return { ...halted(roll, { reason: "NotReady", message }), pod, wakeAt: provenAt };
}

function unjudged({ name }: Member, unsettled: string, isOverdue: boolean): Wait {
  return {
    state: isOverdue ? "blocked" : "pending",
    reason: "OperatorBusy",
    summary: "waiting for the operator",
    message: `The replacement ${name} is available, but Undrift cannot judge it yet, because ${unsettled}${isOverdue ? "; check the operator" : ""}.`,
  };
}

function planEviction(open: Roll, situation: Situation, attempt: Attempt, now: number): Plan {
  if (open.halt) return { roll: open, phase: "halted" };
  const choice = choose(open, situation, now);
  const victim = choice && "victim" in choice ? choice.victim : undefined;
  const wait = choice && "wait" in choice ? choice.wait : undefined;

  const { step } = open;
  if (step && step.victim.uid !== victim?.uid && now < attempt.inDoubtUntil) {
    const wakeAt = Math.min(attempt.inDoubtUntil, wait?.until ?? Infinity);
    return { roll: open, phase: "evicting", wait, wakeAt };
  }
  const roll = { ...open, step: undefined };
  if (wait) return { roll, phase: "waiting", wait, wakeAt: wait.until };
  if (!victim) return { roll: { ...roll, replaced: 0 }, phase: "current" };

  const recent = roll.evictions.filter((at) => at > now - HOUR_MS).length;
  if (recent >= Math.max(LEAST_FLAPPING, 3 * sizeOf(situation))) {
    const message = `Undrift evicted ${count(recent, "pod")} within an hour; find what keeps changing the spec, then retry.`;
    return halted(roll, { reason: "Flapping", message });
  }

  const isAgain = step?.victim.uid === victim.uid;
  const next = { ...roll, step: stepFor(victim, situation, isAgain ? step.startedAt : now) };
  const { refusal } = attempt;
  if (isAgain && refusal && now < (refusal.until ?? 0)) {
    return { roll: next, phase: "evicting", pod: victim, wait: refusal, wakeAt: refusal.until };
  }
  return { roll: next, phase: "evicting", pod: victim, evict: victim };
}

function stepFor(victim: Member, { pods, revision }: Situation, startedAt: number): Step {
  const { uid, name, group, slot, graceMs, outdated, likeness } = victim;
  const peers = pods.filter((pod) => pod.slot === slot && pod !== victim).map((pod) => pod.uid);
  return {
    victim: { uid, name, group, slot, graceMs },
    peers: peers.sort(),
    revision,
    fields: [...outdated],
    likeness,
    startedAt,
  };
}

function halted(roll: Roll, halt: Halt): Plan {
  return { roll: { ...roll, halt }, phase: "halted" };
}
