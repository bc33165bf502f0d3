import { type ObjectRef, refKey } from "../../../shared/kube/objects";
import { FairPool } from "./fair-pool";

/** Counts the specs of the Sensors and EventSources that the agent keeps. */
export class SpecMemory {
  readonly #pool: FairPool;
  readonly #sizes = new Map<string, number>();

  constructor(bytes: number) {
    this.#pool = new FairPool(bytes);
  }

  /** Returns false, and counts nothing for the object, if it does not fit. One that has not grown always fits. */
  hold(object: ObjectRef, bytes: number): boolean {
    const fits = this.#pool.take(object.namespace ?? "", bytes - (this.#sizes.get(refKey(object)) ?? 0));
    if (fits) this.#sizes.set(refKey(object), bytes);
    else this.release(object);
    return fits;
  }

  release(object: ObjectRef): void {
    this.#pool.giveBack(object.namespace ?? "", this.#sizes.get(refKey(object)) ?? 0);
    this.#sizes.delete(refKey(object));
  }
}
