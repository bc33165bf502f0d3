import type { TriggerEvent } from "../../../shared/features/trigger/events/event";
import { formatSize, MIB } from "../../../shared/util/interpreter/limits";

const MAX_ENTRIES = 10_000;
const MAX_BYTES = 16 * MIB;

export const QUEUE_LIMIT = `${MAX_ENTRIES} events or ${formatSize(MAX_BYTES)}`;

/** Counts work that waits, so that a flood of events cannot grow the agent without end. */
export class QueueLimit {
  size = 0;
  /** How many were turned away since it was last empty. */
  dropped = 0;
  #bytes = 0;

  /** Returns the function that gives the room back, or undefined if there is none. */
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
