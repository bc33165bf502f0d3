import type { ReplacementPlan } from "../../shared/features/common/replace/plan";
import type { ReplacementInput, Roll, RollTimings } from "../../shared/features/common/replace/roll";
import type { OwnerKind } from "../../shared/features/rollout/model/owner";
import { type Assessment, assess, type ObservedOwner } from "../../shared/features/rollout/plan/assess";
import { findHold, findMissing, findTooLarge } from "../../shared/features/rollout/plan/gates";
import { mute } from "../../shared/features/rollout/plan/history";
import type { OwnerRecord } from "../../shared/features/rollout/plan/record";
import { PodReplacer, type ReplacerPorts } from "../replace/pod-replacer";

export interface RolloutTimings extends RollTimings {
  settleMs: number;
}

export interface RolloutPorts extends Pick<ReplacerPorts, "now" | "evict" | "holdFor"> {
  save(record: OwnerRecord): void;
  commit(record: OwnerRecord): Promise<void>;
  reread(): Promise<ObservedOwner | undefined>;
}

export interface RolloutResult extends Assessment {
  /** Undefined for an owner that has not opted in. */
  plan?: ReplacementPlan;
}

/** Joins detection to the machine, for one owner. All I/O goes through ports, so a model can drive it. */
export class OwnerRollout {
  readonly #kind: OwnerKind;
  readonly #pacing: RolloutTimings;
  readonly #replacer = new PodReplacer();
  #still = { shape: "", since: 0 };

  constructor(kind: OwnerKind, pacing: RolloutTimings) {
    this.#kind = kind;
    this.#pacing = { ...pacing, settleMs: kind.settleMs ?? pacing.settleMs };
  }

  async advance(
    seen: ObservedOwner,
    stored: OwnerRecord | undefined,
    ports: RolloutPorts,
  ): Promise<RolloutResult> {
    const look = (observation: ObservedOwner, record: OwnerRecord | undefined): Assessment =>
      assess(this.#kind, observation, record, { now: ports.now(), settleMs: this.#pacing.settleMs });
    const assessment = look(seen, stored);
    const shape = shapeOf(assessment);
    if (shape !== this.#still.shape) this.#still = { shape, since: ports.now() };
    if (!seen.owner.settings.optedIn) {
      ports.save(assessment.record);
      return assessment;
    }

    const recordWith = (roll: Roll): OwnerRecord => withMutes(assessment, roll);
    const plan = await this.#replacer.advance(
      assessment.record.roll,
      this.#input(seen, assessment, ports.now()),
      {
        ...ports,
        save: (roll) => ports.save(recordWith(roll)),
        commit: (roll) => ports.commit(recordWith(roll)),
        reread: async () => {
          const live = await ports.reread();
          if (!live?.owner.settings.optedIn || live.owner.uid !== seen.owner.uid) return undefined;
          const fresh = look(live, assessment.record);
          return shapeOf(fresh) === shape ? this.#input(live, fresh, ports.now()) : undefined;
        },
      },
    );
    // What was kept for a step that has just closed is dropped at once, so that no write is left for later.
    const wakeAt = stored?.roll.step && !plan.roll.step ? ports.now() : plan.wakeAt;
    return { ...assessment, record: recordWith(plan.roll), plan: { ...plan, wakeAt } };
  }

  #input({ owner }: ObservedOwner, { revision, pods, sizes }: Assessment, now: number): ReplacementInput {
    const { minSize, strictMinSize } = this.#kind;
    const { settleMs, minReadyMs } = this.#pacing;
    const hasConsent = owner.settings.allowDowntime && !strictMinSize;
    return {
      revision,
      pods,
      sizes,
      unsized: owner.groups.flatMap(({ name, size }) => (size === undefined ? name : [])),
      minSize: hasConsent ? 0 : owner.needsDowntime ? Infinity : minSize,
      hold:
        findHold(owner, pods, { since: this.#still.since, settleMs }, now) ??
        findMissing(owner, pods) ??
        findTooLarge(pods),
      controllerBusy: owner.controllerBusy,
      retry: owner.settings.retry,
      timings: { ...this.#pacing, minReadyMs: Math.max(minReadyMs, owner.minReadyMs ?? 0) },
    };
  }
}

function shapeOf({ revision, sizes }: Assessment): string {
  return JSON.stringify([revision, ...sizes]);
}

/** When a roll halts for having no effect, the leaves that it was for are muted. */
function withMutes({ record, pods }: Assessment, roll: Roll): OwnerRecord {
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
