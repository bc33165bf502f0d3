import { randomUUID } from "node:crypto";
import type { EventsByDependency, TriggerEvent } from "../../../shared/features/trigger/events/event";
import { type ObjectRef, refKey } from "../../../shared/kube/objects";
import { exponentialMs } from "../../../shared/util/backoff";

/** A chain of this many firings, each caused by the one before, may be a pipeline. A longer one is a loop. */
const FREE_ROUNDS = 10;
const FIRST_WAIT_MS = 1000;
const MAX_WAIT_MS = 60_000;
/** An event that comes later than this was not caused by our write. */
const CAUSE_WINDOW_MS = 10_000;
const MAX_REMEMBERED = 5000;

/**
 * Traces events back to the trigger writes and calls that caused them, across all Sensors, so that loops can
 * be braked.
 */
export class LoopDetector {
  /** Oldest first. */
  readonly #writes = new Map<string, { round: number; at: number }>();

  /**
   * With no version, as for an object that was created or deleted, any event about it counts as caused by the
   * write.
   */
  recordWrite(causes: EventsByDependency, target: ObjectRef, version: string | undefined, now: number): void {
    this.#remember(`${refKey(target)}@${version ?? ""}`, causes, now);
  }

  /**
   * Returns the value for the call's `CAUSE_HEADER`. It is random, so that another sender cannot get a Sensor
   * braked.
   */
  recordCall(causes: EventsByDependency, now: number): string {
    const token = randomUUID();
    this.#remember(`call ${token}`, causes, now);
    return token;
  }

  /** How long a firing on these events must wait. */
  waitMs(events: EventsByDependency): number {
    const excess = this.#roundOf(events) - FREE_ROUNDS;
    return excess < 0 ? 0 : exponentialMs(excess + 1, FIRST_WAIT_MS, MAX_WAIT_MS);
  }

  #remember(key: string, causes: EventsByDependency, now: number): void {
    const round = this.#roundOf(causes) + 1;
    this.#writes.delete(key);
    this.#writes.set(key, { round, at: now });
    const [oldest] = this.#writes.keys();
    if (oldest && this.#writes.size > MAX_REMEMBERED) this.#writes.delete(oldest);
  }

  #roundOf(events: EventsByDependency): number {
    let round = 0;
    for (const event of events.values()) {
      for (const key of keysOf(event)) {
        const write = this.#writes.get(key);
        if (write && Date.parse(event.context.time) - write.at < CAUSE_WINDOW_MS)
          round = Math.max(round, write.round);
      }
    }
    return round;
  }
}

/** The keys under which the write or call that caused the event would have been recorded. */
function keysOf({ about, cause }: TriggerEvent): string[] {
  if (about) return [about.version ?? "", ""].map((version) => `${refKey(about)}@${version}`);
  return cause ? [`call ${cause}`] : [];
}
