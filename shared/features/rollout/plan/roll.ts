import type { ObjectRef } from "../../../kube/objects";
import type { ReplacementPlan } from "../../common/replace/plan";
import type { ReplacementInput, Roll, RollTimings } from "../../common/replace/roll";
import type { OwnerKind, PodOwner } from "../model/owner";
import type { Assessment } from "./assess";
import { findHold, findMissing, findOperatorRolling, findTooLarge } from "./gates";
import { mute } from "./history";
import type { OwnerRecord } from "./record";

export interface RolloutTimings extends RollTimings {
  /** How long the spec and the sizes must be unchanged before a roll begins. */
  settleMs: number;
}

export interface RolloutResult extends Assessment {
  /** Undefined for an owner that has not opted in. */
  plan?: ReplacementPlan;
  /** Set while the operator has a change to roll and has time left: when that time ends. */
  operatorDeadline?: number;
}

export interface RollContext {
  kind: OwnerKind;
  timings: RolloutTimings;
  /** When the revision or a size last changed. */
  specChangedAt: number;
  now: number;
}

/** The operator has as long for each pod as a replacement has. Undefined if it has nothing to roll, or is overdue. */
export function operatorDeadlineOf(
  { pods, record }: Assessment,
  timeoutMs: number,
  now: number,
): number | undefined {
  if (pods.every(({ awaited }) => awaited.length === 0)) return undefined;
  const times = [
    ...record.histories.map(({ changedAt }) => changedAt),
    ...pods.map(({ createdAt }) => createdAt),
  ];
  const deadline = Math.max(...times) + timeoutMs;
  return now < deadline ? deadline : undefined;
}

/** Turns an assessment into the input of `planReplacement`. */
export function replacementInputOf(
  owner: PodOwner,
  assessment: Assessment,
  { kind, timings, specChangedAt, now }: RollContext,
): ReplacementInput {
  const { revision, pods, sizes } = assessment;
  return {
    revision,
    pods,
    sizes,
    unsized: owner.groups.flatMap(({ name, size }) => (size === undefined ? name : [])),
    minSize: minSizeOf(kind, owner),
    hold:
      findHold(owner, pods, { since: specChangedAt, settleMs: timings.settleMs }, now) ??
      findOperatorRolling(operatorDeadlineOf(assessment, timings.timeoutMs, now)) ??
      findMissing(owner, pods) ??
      findTooLarge(pods),
    controllerBusy: owner.controllerBusy,
    retry: owner.settings.retry,
    timings: { ...timings, minReadyMs: Math.max(timings.minReadyMs, owner.minReadyMs ?? 0) },
  };
}

/** A group that is smaller than this is not rolled. */
export function minSizeOf(kind: OwnerKind, owner: PodOwner): number {
  if (owner.settings.allowDowntime && !kind.strictMinSize) return 0;
  return owner.needsDowntime ? Infinity : kind.minSize;
}

/** The objects whose change has outdated a pod in these fields. */
function sourcesOf({ owner, request }: OwnerRecord, fields: readonly string[]): ObjectRef[] {
  const requested = request && fields.includes(request.cause) ? (request.sources ?? []) : [];
  return requested.length > 0 && fields.length === 1 ? requested : [...requested, owner];
}

/** Whether the pods that the last request was for have been replaced. With no pod to show for it, they have not. */
export function isRequestDone(owner: PodOwner, { record: { request, roll }, pods }: Assessment): boolean {
  const isScaledDown = owner.groups.every(({ size }) => size === 0);
  const hasPods = pods.some(({ group }) => group !== undefined);
  return request?.pods.length === 0 && !roll.step && (hasPods || isScaledDown);
}

/** The record to store with this roll. If the roll has halted with `NoEffect`, the fields that it was for are muted. */
export function recordWithRoll({ record: assessed, pods }: Assessment, roll: Roll): OwnerRecord {
  const { step } = assessed.roll;
  const open = roll.step ?? step;
  const hasEvicted =
    open && roll.evictions.at(-1) !== assessed.roll.evictions.at(-1) && roll.evictions.length > 0;
  const record = hasEvicted ? { ...assessed, evictedFor: sourcesOf(assessed, open.fields) } : assessed;
  if (!step || roll.halt?.reason !== "NoEffect") return { ...record, roll };
  const replacement = pods.find(({ uid }) => uid === roll.made.at(-1));
  const fields = replacement?.outdated.length ? replacement.outdated : step.fields;
  const histories = record.histories.map((history) => {
    const due = pods
      .filter(({ group }) => group === history.group && group === replacement?.group)
      .flatMap((pod) => pod.due);
    return mute(
      history,
      due.filter(({ field }) => fields.includes(field)).map(({ key }) => key),
    );
  });
  return { ...record, histories, roll };
}
