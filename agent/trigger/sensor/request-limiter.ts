import { Semaphore } from "../../../shared/util/semaphore";
import { sleep } from "../../../shared/util/sleep";

/** A quarter of the agent's, so that a Sensor whose requests hang leaves room for the rest. */
const CONCURRENT_REQUESTS = 4;
const POLL_SPACING_MS = 100;

/** One Sensor's share of the API server, however many triggers and firings it has. */
export class RequestLimiter {
  readonly #slots = new Semaphore(CONCURRENT_REQUESTS);
  readonly #polls = new Semaphore(1);

  run<Result>(task: () => Promise<Result>): Promise<Result> {
    return this.#slots.run(task);
  }

  /** Resolves when it is the caller's turn to look at an object once more. */
  awaitPoll(signal: AbortSignal): Promise<void> {
    return this.#polls.run(() => sleep(POLL_SPACING_MS, signal));
  }
}
