import { Semaphore } from "../../../shared/util/semaphore";
import { sleep } from "../../../shared/util/sleep";
import type { NamespaceLimit } from "../shares/namespace-limit";

/** Half of its namespace's limit, so that a Sensor whose requests hang leaves room for the others. */
const CONCURRENT_REQUESTS = 4;
const POLL_SPACING_MS = 100;

/** Limits one Sensor's requests to the API server, however many triggers and firings it has. */
export class RequestLimiter {
  readonly #requests = new Semaphore(CONCURRENT_REQUESTS);
  readonly #polls = new Semaphore(1);
  readonly #namespace: string;
  readonly #namespaceLimit: NamespaceLimit;

  constructor(namespace: string, namespaceLimit: NamespaceLimit) {
    this.#namespace = namespace;
    this.#namespaceLimit = namespaceLimit;
  }

  run<Result>(task: () => Promise<Result>): Promise<Result> {
    return this.#requests.run(() => this.#namespaceLimit.run(this.#namespace, task));
  }

  /** Resolves when the caller may poll an object again. */
  awaitPoll(signal: AbortSignal): Promise<void> {
    return this.#polls.run(() => sleep(POLL_SPACING_MS, signal));
  }
}
