import type { TriggerEvent } from "../../../shared/features/trigger/events/event";
import { KIB } from "../../../shared/util/interpreter/limits";
import { sumOf } from "../../../shared/util/maps";
import { FairPool } from "./fair-pool";

/** About what the promises and closures of one place in a queue take. */
const ENTRY_BYTES = KIB;

/** Counts the events that wait or are held in each namespace. One that many triggers have counts once. */
export class EventMemory {
  readonly #pool: FairPool;
  readonly #holders = new WeakMap<TriggerEvent, number>();

  constructor(bytes: number) {
    this.#pool = new FairPool(bytes);
  }

  /** Returns the function that releases the events, or undefined if the namespace has used up its share. */
  reserve(namespace: string, events: Iterable<TriggerEvent>): (() => void) | undefined {
    const distinct = [...new Set(events)];
    const unsharedBytes = (): number =>
      ENTRY_BYTES + sumOf(distinct, (event) => (this.#holders.get(event) ? 0 : event.data.length));
    const addHolders = (amount: number): void => {
      for (const event of distinct) this.#holders.set(event, (this.#holders.get(event) ?? 0) + amount);
    };
    if (!this.#pool.take(namespace, unsharedBytes())) return undefined;
    addHolders(1);
    return () => {
      addHolders(-1);
      this.#pool.giveBack(namespace, unsharedBytes());
    };
  }
}
