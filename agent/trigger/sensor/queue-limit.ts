import type { TriggerEvent } from "../../../shared/features/trigger/events/event";
import { formatSize, MIB } from "../../../shared/util/interpreter/limits";

const MAX_ENTRIES = 10_000;
const MAX_BYTES = 16 * MIB;

export const QUEUE_LIMIT = `${MAX_ENTRIES} events or ${formatSize(MAX_BYTES)}`;

/** Limits the number and size of waiting events, so that a flood cannot use up the agent's memory. */
export class QueueLimit {
  size = 0;
  /** How many entries were refused since the queue was last empty. */
  dropped = 0;
  #bytes = 0;

  /** Returns the function that releases the entry, or undefined if the queue is full. */
  reserve(events: Iterable<TriggerEvent>): (() => void) | undefined {
    const bytes = [...events].reduce((sum, { data }) => sum + data.length, 0);
    if (this.size === 0) this.dropped = 0;
    if (this.size >= MAX_ENTRIES || this.#bytes + bytes > MAX_BYTES) {
      this.dropped++;
      return undefined;
    }
    this.size++;
    this.#bytes += bytes;
    return () => {
      this.size--;
      this.#bytes -= bytes;
    };
  }
}
