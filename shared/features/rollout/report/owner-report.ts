import type { Result } from "../../../../agent/rollout/owner-rollout";
import type { FindingAction } from "../../../protocol/findings";
import type { Condition, Report } from "../../../protocol/report";
import { count, listOf } from "../../../util/text";
import type { Plan } from "../../common/replace/plan";
import { conditionOf } from "../../common/replace/pod";
import type { Halt, Step, Wait } from "../../common/replace/roll";
import { ROLLOUT, ROLLOUT_ALLOW_DOWNTIME } from "../annotations";
import type { Owner, OwnerKind } from "../model/owner";
import type { JudgedPod } from "../plan/assess";
import type { Difference } from "../plan/compare";
import { findStop, findTooLarge } from "../plan/gates";

type Sort = "due" | "muted" | "altered";
type Body = Condition & Pick<Report, "fix" | "actions">;

const HALTS: Record<Halt["reason"], string> = {
  NoEffect: "replacing pods does not help",
  NotRecreated: "the pod was not recreated",
  NotReady: "the new pod is not ready",
  Flapping: "too many evictions",
};

/** The finding on an owner whose pods have been judged. */
export function reportOn(kind: OwnerKind, owner: Owner, result: Result): Report {
  const { plan, pods } = result;
  const body =
    (plan ? describeRoll(kind, owner, plan, pods) : describeDrift(owner, pods)) ?? describeRest(owner, pods);
  const differing = pods.filter((pod) => differencesOf(pod).length > 0);
  const related = [...new Set([...(plan?.pod ? [plan.pod] : []), ...differing, ...pods])];
  const unread = pods.filter(({ tooLarge }) => tooLarge).map(({ name }) => `${name}: too large to compare`);
  return withCommon(owner, { ...body, related, details: [...unread, ...detailsOf(differing)] });
}

/** The finding on an owner whose pods are not looked at. */
export function reportVerdict(owner: Owner, condition: Condition): Report {
  const stop = findStop(owner);
  return withCommon(owner, stop?.state === "error" ? stop : condition);
}

function fieldsOf(pods: readonly JudgedPod[], sort: Sort): string[] {
  return [...new Set(pods.flatMap((pod) => pod[sort].map(({ field }) => field)))];
}

function withCommon(owner: Owner, body: Body & Pick<Report, "related" | "details">): Report {
  const { state, reason, summary, message, fix, related } = body;
  const lints = owner.lints.map((lint) => lint.message).filter((line) => line !== message);
  const details = [...(body.details ?? []), ...lints];
  const isPaused = owner.stopped || owner.settings.paused;
  const others = (body.actions ?? []).filter((action) => !(isPaused && action === "pause"));
  const actions: FindingAction[] = isPaused ? ["resume", ...others] : others;
  return {
    object: owner.ref,
    origin: owner.origin,
    state,
    reason,
    summary,
    message,
    fix,
    related,
    details: details.length > 0 ? details : undefined,
    actions: actions.length > 0 ? actions : undefined,
  };
}

function describeDrift(owner: Owner, pods: readonly JudgedPod[]): Body | undefined {
  const drift = tally(pods, "due");
  if (!drift || owner.settings.problems.length > 0) return undefined;
  return {
    state: "drifted",
    reason: "PodsOutdated",
    summary: drift,
    message: `Nothing replaces these pods when the spec changes; set ${ROLLOUT} to "true" and Undrift evicts them one at a time.`,
    fix: { key: ROLLOUT, value: "true" },
  };
}

function describeRoll(
  kind: OwnerKind,
  owner: Owner,
  plan: Plan,
  pods: readonly JudgedPod[],
): Body | undefined {
  const { halt, step } = plan.roll;
  const drift = tally(pods, "due") ?? tally(pods, "muted");
  if (halt && (drift || halt.reason !== "NoEffect")) {
    const cause =
      halt.reason === "NotReady" && plan.pod
        ? `${plan.pod.name} is ${conditionOf(plan.pod)}`
        : HALTS[halt.reason];
    const summary = [`halted: ${cause}`, drift].filter(Boolean).join("; ");
    return { state: "blocked", reason: halt.reason, summary, message: halt.message, actions: ["retry"] };
  }
  if (plan.wait) return describeWait(kind, plan.wait, drift);
  return step && describeStep(owner, plan, step, pods);
}

function describeWait(kind: OwnerKind, wait: Wait, drift: string | undefined): Body {
  const cause = wait.reason === "DryRun" ? "observe only" : wait.summary;
  const body = { ...wait, summary: [drift, cause].filter(Boolean).join("; ") };
  if (wait.reason === "NoEffect" || (wait.reason === "WaitingForPods" && wait.state === "blocked"))
    return { ...body, actions: ["retry"] };
  if (wait.reason === "Paused" || wait.reason === "DryRun") return body;
  if (wait.reason !== "NeedsDowntime") return { ...body, actions: ["pause"] };
  if (kind.strictMinSize) {
    return {
      ...body,
      message: `A ${kind.type.kind} of fewer than ${kind.minSize} pods cannot be rolled safely; scale it up.`,
    };
  }
  const message = `Too few pods would remain during a roll; scale up, or set ${ROLLOUT_ALLOW_DOWNTIME} to "true".`;
  return { ...body, message, fix: { key: ROLLOUT_ALLOW_DOWNTIME, value: "true" } };
}

function describeStep(
  owner: Owner,
  { phase, pod, roll }: Plan,
  step: Step,
  pods: readonly JudgedPod[],
): Body {
  const { name, uid } = step.victim;
  const left = pods.filter((one) => one.due.length > 0 && one.uid !== uid).length;
  const progress = `rolling ${roll.replaced + 1} of ${roll.replaced + 1 + left}`;
  const isPaused = owner.stopped || owner.settings.paused;
  const summary = `${progress}: ${listOf(step.fields, 2)}${isPaused ? "; paused after this pod" : ""}`;
  const common = { state: "pending" as const, summary, actions: ["pause" as const] };
  if (phase === "evicting") return { ...common, reason: "Evicting", message: `Undrift is evicting ${name}.` };
  if (!pod)
    return {
      ...common,
      reason: "Replacing",
      message: `${name} was evicted, and Undrift waits for its replacement.`,
    };
  const role = roll.replaced === 0 ? "canary" : "replacement";
  return {
    ...common,
    reason: "Verifying",
    summary: pod.trouble ? `${summary}; ${pod.name} is ${conditionOf(pod)}` : summary,
    message: `The ${role} ${pod.name} is ${conditionOf(pod)}, and Undrift goes on once it has stayed ready.`,
  };
}

/** There is nothing for a roll to do. */
function describeRest(owner: Owner, pods: readonly JudgedPod[]): Body {
  const stop = findStop(owner);
  const error = stop?.state === "error" ? stop : findTooLarge(pods);
  if (error) return error;
  const muted = tally(pods, "muted");
  if (muted) {
    const message =
      "A replacement came back without this change, so Undrift replaces no more pods for it; check that the operator applies it, then retry.";
    return {
      state: "blocked",
      reason: "NoEffect",
      summary: `${muted}; ${HALTS.NoEffect}`,
      message,
      actions: ["retry"],
    };
  }
  const altered = tally(pods, "altered");
  if (altered) {
    const message =
      "The spec has not changed, so a webhook, an autoscaler or a person changed these pods, and Undrift leaves them running.";
    return { state: "drifted", reason: "PodsAltered", summary: altered, message };
  }
  const judged = pods.filter(({ group }) => group !== undefined).length;
  if (judged === 0) {
    const message = `No pod that Undrift could roll names this ${owner.ref.kind} as its controller.`;
    return { state: "inactive", reason: "NoPods", summary: "no pods", message };
  }
  const next = owner.settings.optedIn
    ? "Undrift replaces those that fall behind"
    : `without ${ROLLOUT}: "true" Undrift only reports drift`;
  const summary = `${count(judged, "pod")} current${stop?.reason === "Paused" ? "; paused" : ""}`;
  return {
    state: "in-sync",
    reason: "PodsCurrent",
    summary,
    message: `The pods match the spec, and ${next}.`,
  };
}

/** `2 of 3 pods outdated: limits.memory` */
function tally(pods: readonly JudgedPod[], sort: Sort): string | undefined {
  const affected = pods.filter((pod) => pod[sort].length > 0).length;
  const all = count(pods.filter(({ group }) => group !== undefined).length, "pod");
  const word = sort === "altered" ? "altered" : "outdated";
  return affected > 0 ? `${affected} of ${all} ${word}: ${listOf(fieldsOf(pods, sort), 2)}` : undefined;
}

function differencesOf({ due, muted, altered }: JudgedPod): Difference[] {
  return [...due, ...muted, ...altered];
}

function detailsOf(pods: readonly JudgedPod[]): string[] {
  return [
    ...new Set(
      pods.flatMap((pod) =>
        differencesOf(pod).map(({ detail }) => (pod.group ? `${pod.group}: ${detail}` : detail)),
      ),
    ),
  ];
}
