import type { EvictionWait } from "../../shared/features/common/replace/roll";
import type { PodOwner } from "../../shared/features/rollout/model/owner";
import { type ObjectRef, refKey } from "../../shared/kube/objects";

const RECHECK_MS = 2000;

/** Lets the workloads that one object generates lose one pod at a time between them. */
export class SiblingTurns {
  /** From the UID of that object to the workload that has an open step. */
  readonly #holders = new Map<string, ObjectRef>();

  /** Takes the turn, or says who has it. */
  take({ ref, subject }: PodOwner): EvictionWait | undefined {
    if (!subject) return undefined;
    const holder = this.#holders.get(subject.uid) ?? ref;
    this.#holders.set(subject.uid, holder);
    if (refKey(holder) === refKey(ref)) return undefined;
    const other = `${holder.kind} ${holder.name}`;
    return {
      state: "pending",
      reason: "WaitingForPods",
      summary: `waiting for ${other}`,
      message: `Undrift is replacing a pod of ${other}, which has the same owner, and evicts one at a time.`,
      until: Date.now() + RECHECK_MS,
    };
  }

  release(workload: ObjectRef): void {
    for (const [uid, holder] of this.#holders)
      if (refKey(holder) === refKey(workload)) this.#holders.delete(uid);
  }
}
