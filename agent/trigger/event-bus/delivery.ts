import { createHash } from "node:crypto";
import type { TriggerEvent } from "../../../shared/features/trigger/events/event";
import { senderRetries } from "../../../shared/features/trigger/source-types";
import { entryOf } from "../../../shared/util/maps";

const RETRY_WINDOW_MS = 10 * 60_000;
const MAX_REMEMBERED = 5000;

/** Records which receivers have accepted one event, across all of its sender's attempts. */
export class Delivery {
  /** Each entry names a trigger, or a Sensor that has queued the event but not yet filtered it. */
  readonly acceptedBy: Set<string>;
  #isRejected = false;
  #isRejectedByAtLeastOnce = false;
  #mayFitLater = false;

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

  /** Whether the event's size is the only reason why it was rejected, so that no retry can help. */
  get isTooLarge(): boolean {
    return this.#isRejected && !this.#mayFitLater;
  }

  /** Records that a receiver could not take the event. */
  reject(atLeastOnce: boolean, isTooLarge = false): void {
    this.#mayFitLater ||= !isTooLarge;
    this.#isRejected = true;
    this.#isRejectedByAtLeastOnce ||= atLeastOnce;
  }
}

/** Remembers which receivers accepted an event that is to be sent again, so that the retry goes only to the others. */
export class RetryTracker {
  /** By namespace, so that the refusals in one cannot push out those of another. Oldest first. */
  readonly #awaited = new Map<string, Map<string, { acceptedBy: ReadonlySet<string>; until: number }>>();

  begin(namespace: string, event: TriggerEvent, now: number): Delivery {
    for (const [owner, entries] of this.#awaited) {
      for (const [key, { until }] of entries) {
        if (until > now && entries.size <= MAX_REMEMBERED) break;
        entries.delete(key);
      }
      if (entries.size === 0) this.#awaited.delete(owner);
    }
    const entries = this.#awaited.get(namespace);
    if (!entries) return new Delivery();
    const key = keyOf(event);
    const earlier = entries.get(key);
    entries.delete(key);
    return new Delivery(earlier?.acceptedBy);
  }

  end(namespace: string, event: TriggerEvent, { needsRetry, acceptedBy }: Delivery, now: number): void {
    if (!needsRetry || acceptedBy.size === 0 || !senderRetries(event)) return;
    const entries = entryOf(this.#awaited, namespace, () => new Map());
    entries.set(keyOf(event), { acceptedBy, until: now + RETRY_WINDOW_MS });
  }
}

function keyOf({ context, data }: TriggerEvent): string {
  return `${context.source}/${context.subject} ${createHash("sha256").update(data).digest("base64")}`;
}
