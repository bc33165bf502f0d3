import type { TriggerEvent } from "../../../shared/features/trigger/events/event";
import { formatSize, MIB } from "../../../shared/util/interpreter/limits";
import type { EventMemory } from "../shares/event-memory";

const MAX_ENTRIES = 10_000;
const MAX_BYTES = 16 * MIB;

/** The entries that a queue has refused since it was last empty. */
export interface Overflow {
  dropped: number;
  /** A clause that can follow "because". */
  because: string;
}

/** Limits the number and size of waiting events, so that a flood cannot use up the agent's memory. */
export class QueueLimit {
  size = 0;
  overflow: Overflow | undefined;
  readonly #namespace: string;
  readonly #memory: EventMemory;
  #bytes = 0;

  constructor(namespace: string, memory: EventMemory) {
    this.#namespace = namespace;
    this.#memory = memory;
  }

  /** Returns the function that releases the entry, or undefined if there is no room for it. */
  reserve(events: readonly TriggerEvent[]): (() => void) | undefined {
    const bytes = events.reduce((sum, { data }) => sum + data.length, 0);
    if (this.size >= MAX_ENTRIES || this.#bytes + bytes > MAX_BYTES)
      return this.#refuse(`${MAX_ENTRIES} events or ${formatSize(MAX_BYTES)} were waiting already`);
    const release = this.#memory.reserve(this.#namespace, events);
    if (!release)
      return this.#refuse(
        "the events that wait in its namespace have used up its share of the agent's memory",
      );
    if (this.size === 0) this.overflow = undefined;
    this.size++;
    this.#bytes += bytes;
    return () => {
      release();
      this.size--;
      this.#bytes -= bytes;
    };
  }

  #refuse(because: string): undefined {
    this.overflow = { dropped: (this.overflow?.dropped ?? 0) + 1, because };
    return undefined;
  }
}
