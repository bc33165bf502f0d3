import { Semaphore } from "../../../shared/util/semaphore";
import { sleep } from "../../../shared/util/sleep";

/** A quarter of the agent's limit, so that a Sensor whose requests hang leaves room for the others. */
const CONCURRENT_REQUESTS = 4;
const POLL_SPACING_MS = 100;

/** Limits one Sensor's requests to the API server, however many triggers and firings it has. */
export class RequestLimiter {
  readonly #requests = new Semaphore(CONCURRENT_REQUESTS);
  readonly #polls = new Semaphore(1);

  run<Result>(task: () => Promise<Result>): Promise<Result> {
    return this.#requests.run(task);
  }

  /** Resolves when the caller may poll an object again. */
  awaitPoll(signal: AbortSignal): Promise<void> {
    return this.#polls.run(() => sleep(POLL_SPACING_MS, signal));
  }
}
