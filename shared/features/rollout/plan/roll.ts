import type { ReplacementPlan } from "../../common/replace/plan";
import type { ReplacementInput, Roll, RollTimings } from "../../common/replace/roll";
import type { OwnerKind, PodOwner } from "../model/owner";
import type { Assessment } from "./assess";
import { findHold, findMissing, findTooLarge } from "./gates";
import { mute } from "./history";
import type { OwnerRecord } from "./record";

export interface RolloutTimings extends RollTimings {
  /** How long the spec and the sizes must be unchanged before a roll begins. */
  settleMs: number;
}

export interface RolloutResult extends Assessment {
  /** Undefined for an owner that has not opted in. */
  plan?: ReplacementPlan;
}

export interface RollContext {
  kind: OwnerKind;
  timings: RolloutTimings;
  /** When the revision or a size last changed. */
  specChangedAt: number;
  now: number;
}

/** Turns an assessment into the input of `planReplacement`. */
export function replacementInputOf(
  owner: PodOwner,
  { revision, pods, sizes }: Assessment,
  { kind, timings, specChangedAt, now }: RollContext,
): ReplacementInput {
  const allowsDowntime = owner.settings.allowDowntime && !kind.strictMinSize;
  return {
    revision,
    pods,
    sizes,
    unsized: owner.groups.flatMap(({ name, size }) => (size === undefined ? name : [])),
    minSize: allowsDowntime ? 0 : owner.needsDowntime ? Infinity : kind.minSize,
    hold:
      findHold(owner, pods, { since: specChangedAt, settleMs: timings.settleMs }, now) ??
      findMissing(owner, pods) ??
      findTooLarge(pods),
    controllerBusy: owner.controllerBusy,
    retry: owner.settings.retry,
    timings: { ...timings, minReadyMs: Math.max(timings.minReadyMs, owner.minReadyMs ?? 0) },
  };
}

/** The record to store with this roll. If the roll has halted with `NoEffect`, the fields that it was for are muted. */
export function recordWithRoll({ record, pods }: Assessment, roll: Roll): OwnerRecord {
  const { step } = record.roll;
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
