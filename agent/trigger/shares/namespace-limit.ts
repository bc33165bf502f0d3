import { entryOf } from "../../../shared/util/maps";
import { Semaphore } from "../../../shared/util/semaphore";

/** Lets each namespace run a fixed number of tasks at once. */
export class NamespaceLimit {
  readonly #semaphores = new Map<string, Semaphore>();
  readonly #size: number;

  constructor(size: number) {
    this.#size = size;
  }

  async run<Result>(namespace: string, task: () => Promise<Result>): Promise<Result> {
    const semaphore = entryOf(this.#semaphores, namespace, () => new Semaphore(this.#size));
    try {
      return await semaphore.run(task);
    } finally {
      if (semaphore.idle && this.#semaphores.get(namespace) === semaphore) this.#semaphores.delete(namespace);
    }
  }
}
