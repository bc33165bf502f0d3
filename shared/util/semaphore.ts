/** Lets a fixed number of tasks run at once. Urgent ones that wait go before all others. */
export class Semaphore {
  readonly #urgent: (() => void)[] = [];
  readonly #nonUrgent: (() => void)[] = [];
  readonly #size: number;
  #free: number;

  constructor(size: number) {
    this.#size = size;
    this.#free = size;
  }

  get idle(): boolean {
    return this.#free === this.#size;
  }

  async run<Result>(task: () => Promise<Result>, urgent = true): Promise<Result> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => (urgent ? this.#urgent : this.#nonUrgent).push(resolve));
    try {
      return await task();
    } finally {
      const next = this.#urgent.shift() ?? this.#nonUrgent.shift();
      if (next) next();
      else this.#free++;
    }
  }
}
