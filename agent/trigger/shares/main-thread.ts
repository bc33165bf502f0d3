import { entryOf } from "../../../shared/util/maps";

/** After this long, the event loop gets a turn. */
const SLICE_MS = 5;

/**
 * Shares the main thread between the namespaces' filters and templates. A turn lasts from `awaitTurn` until the
 * caller next waits for I/O, a timer or another turn. The namespaces take turns in a circle. One whose turn was
 * longer than a slice then rests for as long, so it can never use more than half of the thread.
 */
export class MainThread {
  /** The namespace whose turn is next comes first. */
  readonly #waiting = new Map<string, (() => void)[]>();
  readonly #resting = new Set<string>();
  #isRunning = false;
  #sliceEndsAt: number | undefined;

  awaitTurn(namespace: string): Promise<void> {
    return new Promise((resolve) => {
      entryOf(this.#waiting, namespace, () => []).push(resolve);
      this.#wake();
    });
  }

  #wake(): void {
    if (this.#isRunning) return;
    this.#isRunning = true;
    afterMicrotasks(() => this.#giveTurn());
  }

  #giveTurn(): void {
    const startedAt = performance.now();
    if (startedAt > this.#startSlice()) {
      setImmediate(() => this.#giveTurn());
      return;
    }
    for (const [namespace, waiters] of this.#waiting) {
      if (this.#resting.has(namespace)) continue;
      waiters.shift()?.();
      this.#waiting.delete(namespace);
      if (waiters.length > 0) this.#waiting.set(namespace, waiters);
      afterMicrotasks(() => {
        this.#rest(namespace, performance.now() - startedAt);
        this.#giveTurn();
      });
      return;
    }
    this.#isRunning = false;
  }

  /** Returns when the slice of this round of the event loop ends. */
  #startSlice(): number {
    if (this.#sliceEndsAt === undefined) {
      this.#sliceEndsAt = performance.now() + SLICE_MS;
      setImmediate(() => {
        this.#sliceEndsAt = undefined;
      });
    }
    return this.#sliceEndsAt;
  }

  #rest(namespace: string, spentMs: number): void {
    if (spentMs <= SLICE_MS) return;
    this.#resting.add(namespace);
    setTimeout(() => {
      this.#resting.delete(namespace);
      this.#wake();
    }, spentMs);
  }
}

/** Node runs a tick that a microtask has queued only once no microtask is left. */
function afterMicrotasks(action: () => void): void {
  queueMicrotask(() => process.nextTick(action));
}
