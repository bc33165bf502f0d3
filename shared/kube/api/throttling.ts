import { sleep } from "../../util/sleep";
import { hasStatus } from "../errors";

/** As in Go's client. */
const MAX_RESENDS = 10;

/**
 * Calls `send` again after each 429 with a Retry-After. The server has not processed such a request, so this is
 * safe for a write too. It throws the last refusal if the next wait would pass `timeoutMs`, or if `signal` aborts.
 */
export async function resendWhileThrottled<T>(
  send: () => Promise<T>,
  { signal = new AbortController().signal, timeoutMs = Number.POSITIVE_INFINITY },
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (let resends = 0; ; resends++) {
    try {
      return await send();
    } catch (error) {
      const waitMs = hasStatus(error, 429) && error.retryAfterMs;
      if (!waitMs || resends === MAX_RESENDS || performance.now() + waitMs > deadline) throw error;
      await sleep(waitMs, signal);
      if (signal.aborted) throw error;
    }
  }
}
