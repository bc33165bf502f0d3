/**
 * An amount that all namespaces draw on, such as bytes of memory. A namespace may hold as much as it leaves free,
 * which is half of an empty pool. So the largest user is refused first, and the number of namespaces need not be known.
 */
export class FairPool {
  readonly #held = new Map<string, number>();
  #free: number;

  constructor(size: number) {
    this.#free = size;
  }

  /** How much more the namespace may take now. */
  roomFor(namespace: string): number {
    return (this.#free - (this.#held.get(namespace) ?? 0)) / 2;
  }

  /** Returns false, and takes nothing, if the namespace would be over its share. */
  take(namespace: string, amount: number): boolean {
    if (amount > 0 && amount > this.roomFor(namespace)) return false;
    this.giveBack(namespace, -amount);
    return true;
  }

  giveBack(namespace: string, amount: number): void {
    const held = (this.#held.get(namespace) ?? 0) - amount;
    if (held > 0) this.#held.set(namespace, held);
    else this.#held.delete(namespace);
    this.#free += amount;
  }
}
