import { createHash } from "node:crypto";
import type { TriggerEvent } from "../../../shared/features/trigger/events/event";
import { senderRetries } from "../../../shared/features/trigger/source-types";

const RETRY_WINDOW_MS = 10 * 60_000;
const MAX_REMEMBERED = 5000;

/** Records which receivers have accepted one event, across all of its sender's attempts. */
export class Delivery {
  /** Each entry names a trigger, or a Sensor that has queued the event but not yet filtered it. */
  readonly acceptedBy: Set<string>;
  #isRejected = false;
  #isRejectedByAtLeastOnce = false;

  constructor(acceptedBy?: ReadonlySet<string>) {
    this.acceptedBy = new Set(acceptedBy);
  }

  /**
   * A retry delays the sender's later events, so it is asked for only if an `atLeastOnce` trigger or every
   * receiver missed this one.
   */
  get needsRetry(): boolean {
    return this.#isRejectedByAtLeastOnce || (this.#isRejected && this.acceptedBy.size === 0);
  }

  /** Records that a receiver could not take the event. */
  reject(atLeastOnce: boolean): void {
    this.#isRejected = true;
    this.#isRejectedByAtLeastOnce ||= atLeastOnce;
  }
}

/** Remembers which receivers accepted an event that is to be sent again, so that the retry goes only to the others. */
export class RetryTracker {
  /** Oldest first. */
  readonly #awaited = new Map<string, { acceptedBy: ReadonlySet<string>; until: number }>();

  begin(route: string, event: TriggerEvent, now: number): Delivery {
    for (const [key, { until }] of this.#awaited) {
      if (until > now && this.#awaited.size <= MAX_REMEMBERED) break;
      this.#awaited.delete(key);
    }
    if (this.#awaited.size === 0) return new Delivery();
    const key = keyOf(route, event);
    const earlier = this.#awaited.get(key);
    this.#awaited.delete(key);
    return new Delivery(earlier?.acceptedBy);
  }

  end(route: string, event: TriggerEvent, { needsRetry, acceptedBy }: Delivery, now: number): void {
    if (needsRetry && acceptedBy.size > 0 && senderRetries(event))
      this.#awaited.set(keyOf(route, event), { acceptedBy, until: now + RETRY_WINDOW_MS });
  }
}

function keyOf(route: string, { data }: TriggerEvent): string {
  return `${route} ${createHash("sha256").update(data).digest("base64")}`;
}
