import {
  type EvictionAttempt,
  evicted,
  planReplacement,
  type ReplacementPlan,
} from "../../shared/features/common/replace/plan";
import type {
  EvictionWait,
  ReplacementInput,
  Roll,
  RollPod,
} from "../../shared/features/common/replace/roll";
import { exponentialMs } from "../../shared/util/backoff";
import type { WriteResult } from "../engine/write/write-result";
import { attemptAfterFailure, REQUEST_DEADLINE_MS } from "./eviction";

/** All the I/O that a `PodReplacer` needs. */
export interface ReplacerPorts {
  now(): number;
  /** Stores the roll soon. */
  save(roll: Roll): void;
  /** Resolves once the roll is stored. */
  commit(roll: Roll): Promise<void>;
  /** The input, read afresh from the API server. Undefined if the owner is gone or has opted out. */
  reread(): Promise<ReplacementInput | undefined>;
  /** Evicts the pod, or asks its operator to restart it. `startedAt` is the same for each attempt at one step. */
  evict(pod: RollPod, startedAt: number): Promise<WriteResult>;
  /** Why the eviction would not be sent, such as a dry run. */
  holdFor(pod: RollPod): EvictionWait | undefined;
}

const FIRST_RECHECK_MS = 250;
const MAX_RECHECK_MS = 10_000;

/**
 * Replaces one owner's outdated pods, one at a time. It keeps only the result of its last request in memory.
 * The rest is in the stored roll, so after a crash a new replacer goes on where the old one stopped.
 */
export class PodReplacer {
  #attempt: EvictionAttempt | undefined;
  #failures = 0;
  #staleReads = 0;

  /** Calls must not overlap. */
  async advance(stored: Roll, input: ReplacementInput, ports: ReplacerPorts): Promise<ReplacementPlan> {
    // An earlier process may have sent the eviction just before it died.
    this.#attempt ??= { inDoubtUntil: stored.step ? ports.now() + REQUEST_DEADLINE_MS : 0 };
    const planned = planReplacement(stored, input, this.#attempt, ports.now());
    if (planned.phase !== "evicting") {
      this.#attempt = { inDoubtUntil: 0 };
      this.#failures = 0;
    }
    const victim = planned.evict;
    const wait = victim && (ports.holdFor(victim) ?? (await this.#confirm(stored, input, victim, ports)));
    if (victim && !wait) return this.#evict(planned, victim, input, ports);

    const held = wait && planReplacement(stored, { ...input, hold: wait }, this.#attempt, ports.now());
    ports.save((held ?? planned).roll);
    return held ?? planned;
  }

  /** A cache may be stale, so a live read has to lead to the same eviction. */
  async #confirm(
    stored: Roll,
    cached: ReplacementInput,
    victim: RollPod,
    ports: ReplacerPorts,
  ): Promise<EvictionWait | undefined> {
    const live = await ports.reread();
    const agrees =
      live?.revision === cached.revision &&
      live.retry === cached.retry &&
      podUidsOf(live) === podUidsOf(cached) &&
      planReplacement(stored, live, { inDoubtUntil: 0 }, ports.now()).evict?.uid === victim.uid;
    this.#staleReads = agrees ? 0 : this.#staleReads + 1;
    if (agrees) return undefined;
    return {
      state: "pending",
      reason: "CacheBehind",
      summary: "checking again",
      message: "The owner or its pods have just changed, so Undrift waits until its watches show the same.",
      until: ports.now() + exponentialMs(this.#staleReads + 1, FIRST_RECHECK_MS, MAX_RECHECK_MS),
    };
  }

  async #evict(
    { roll }: ReplacementPlan,
    victim: RollPod,
    input: ReplacementInput,
    ports: ReplacerPorts,
  ): Promise<ReplacementPlan> {
    const inDoubtUntil = this.#attempt?.inDoubtUntil ?? 0;
    await ports.commit(roll);
    const result = await ports.evict(victim, roll.step?.startedAt ?? ports.now());
    const now = ports.now();

    if (result.outcome === "written") {
      this.#attempt = { inDoubtUntil: 0 };
    } else {
      const attempt = attemptAfterFailure(result, victim, ++this.#failures, now);
      // That this request was refused says nothing of an earlier one that got no reply.
      this.#attempt = { ...attempt, inDoubtUntil: Math.max(attempt.inDoubtUntil, inDoubtUntil) };
    }
    const after = result.outcome === "written" && roll.step ? evicted(roll, roll.step, now) : roll;
    const planned = planReplacement(after, input, this.#attempt, now);
    ports.save(planned.roll);
    return planned;
  }
}

function podUidsOf({ pods }: ReplacementInput): string {
  return pods
    .map(({ uid }) => uid)
    .sort()
    .join();
}
