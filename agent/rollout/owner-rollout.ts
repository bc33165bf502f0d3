import type { ReplacementInput, Roll } from "../../shared/features/common/replace/roll";
import type { OwnerKind } from "../../shared/features/rollout/model/owner";
import { type Assessment, assess, type ObservedOwner } from "../../shared/features/rollout/plan/assess";
import type { OwnerRecord } from "../../shared/features/rollout/plan/record";
import {
  operatorDeadlineOf,
  type RolloutResult,
  type RolloutTimings,
  recordWithRoll,
  replacementInputOf,
} from "../../shared/features/rollout/plan/roll";
import { PodReplacer, type ReplacerPorts } from "../replace/pod-replacer";

export interface RolloutPorts extends Pick<ReplacerPorts, "now" | "evict" | "holdFor"> {
  save(record: OwnerRecord): void;
  commit(record: OwnerRecord): Promise<void>;
  reread(): Promise<ObservedOwner | undefined>;
}

/** Assesses one owner's pods and passes them to its `PodReplacer`. All I/O goes through ports, for tests to simulate. */
export class OwnerRollout {
  readonly #kind: OwnerKind;
  readonly #timings: RolloutTimings;
  readonly #replacer = new PodReplacer();
  #lastSpec = { signature: "", since: 0 };

  constructor(kind: OwnerKind, timings: RolloutTimings) {
    this.#kind = kind;
    this.#timings = { ...timings, settleMs: kind.settleMs ?? timings.settleMs };
  }

  async advance(
    seen: ObservedOwner,
    stored: OwnerRecord | undefined,
    ports: RolloutPorts,
  ): Promise<RolloutResult> {
    const assessNow = (observation: ObservedOwner, record: OwnerRecord | undefined): Assessment =>
      assess(this.#kind, observation, record, { now: ports.now(), settleMs: this.#timings.settleMs });
    const assessment = assessNow(seen, stored);
    const signature = signatureOf(assessment);
    if (signature !== this.#lastSpec.signature) this.#lastSpec = { signature, since: ports.now() };
    const operatorDeadline = operatorDeadlineOf(assessment, this.#timings.timeoutMs, ports.now());
    if (!seen.owner.settings.optedIn) {
      ports.save(assessment.record);
      return { ...assessment, operatorDeadline };
    }

    const inputOf = ({ owner }: ObservedOwner, assessed: Assessment): ReplacementInput =>
      replacementInputOf(owner, assessed, {
        kind: this.#kind,
        timings: this.#timings,
        specChangedAt: this.#lastSpec.since,
        now: ports.now(),
      });
    const recordWith = (roll: Roll): OwnerRecord => recordWithRoll(assessment, roll);
    const plan = await this.#replacer.advance(assessment.record.roll, inputOf(seen, assessment), {
      ...ports,
      save: (roll) => ports.save(recordWith(roll)),
      commit: (roll) => ports.commit(recordWith(roll)),
      reread: async () => {
        const live = await ports.reread();
        if (!live?.owner.settings.optedIn || live.owner.uid !== seen.owner.uid) return undefined;
        const fresh = assessNow({ ...live, templates: seen.templates }, assessment.record);
        return signatureOf(fresh) === signature ? inputOf(live, fresh) : undefined;
      },
    });
    // What was kept for a step that has just closed is dropped at once, so that no write is left for later.
    const wakeAt = stored?.roll.step && !plan.roll.step ? ports.now() : plan.wakeAt;
    return { ...assessment, operatorDeadline, record: recordWith(plan.roll), plan: { ...plan, wakeAt } };
  }
}

function signatureOf({ revision, sizes }: Assessment): string {
  return JSON.stringify([revision, ...sizes]);
}
