import { createHash } from "node:crypto";
import type { TriggerEvent } from "../../../shared/features/trigger/events/event";

const RETRY_WINDOW_MS = 10 * 60_000;
const MAX_REMEMBERED = 5000;

/** Who has one event, across its sender's attempts. */
export class Delivery {
  /** Each names a trigger, or a Sensor that has yet to look at the event. */
  readonly acceptedBy: Set<string>;
  #isMissed = false;
  #isOwed = false;

  constructor(takers?: ReadonlySet<string>) {
    this.acceptedBy = new Set(takers);
  }

  /** A refusal would make the sender wait with what others can take, so only a promise or a total loss is worth one. */
  get needsRetry(): boolean {
    return this.#isOwed || (this.#isMissed && this.acceptedBy.size === 0);
  }

  /** `isOwed` if whoever turned the event away has been promised it at least once. */
  reject(isOwed: boolean): void {
    this.#isMissed = true;
    this.#isOwed ||= isOwed;
  }
}

/** Remembers who has the events that a webhook refused, so that a retry goes only to the others. */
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

  end(route: string, event: TriggerEvent, { needsRetry, acceptedBy: takers }: Delivery, now: number): void {
    if (needsRetry && takers.size > 0 && event.context.type === "webhook")
      this.#awaited.set(keyOf(route, event), { acceptedBy: takers, until: now + RETRY_WINDOW_MS });
  }
}

function keyOf(route: string, { data }: TriggerEvent): string {
  return `${route} ${createHash("sha256").update(data).digest("base64")}`;
}
