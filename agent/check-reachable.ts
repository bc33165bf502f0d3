import { setTimeout as delay } from "node:timers/promises";
import type { ApiClient } from "../shared/kube/api/api-client";
import { ConnectionError, hasStatus } from "../shared/kube/errors";
import { messageOf } from "../shared/util/text";

const REQUEST_TIMEOUT_MS = 10_000;
/** Within the two minutes that the chart's startup probe allows. */
const SIDECAR_WAIT_SECONDS = 90;
const RETRY_MS = 500;

/**
 * Throws for a wrong address or credential, so that the agent exits with the cause. After the start it retries
 * every fault. In a pod it first waits, because a mesh's sidecar refuses connections until it has started.
 */
export async function checkReachable(client: ApiClient, warn: (message: string) => void): Promise<void> {
  const { origin } = client.credentials.server;
  const deadline =
    performance.now() + (process.env.KUBERNETES_SERVICE_HOST ? SIDECAR_WAIT_SECONDS * 1000 : 0);
  for (let isFirst = true; ; isFirst = false) {
    try {
      await client.getPath("/api", { timeoutMs: REQUEST_TIMEOUT_MS, failIfThrottled: true });
      return;
    } catch (error) {
      // A busy server is reachable, and the watchers will retry.
      if (hasStatus(error, 429, 500, 503, 504)) return;
      if (hasStatus(error, 401, 403))
        throw new Error(`${origin} does not accept the credentials: ${error.message}`);
      if (!(error instanceof ConnectionError)) throw new Error(`cannot use ${origin}: ${messageOf(error)}`);
      const problem = `cannot reach the cluster at ${origin}: ${error.message}`;
      if (performance.now() >= deadline) throw new Error(problem);
      if (isFirst) warn(`${problem}; waiting up to ${SIDECAR_WAIT_SECONDS} s, in case a sidecar is starting`);
    }
    await delay(RETRY_MS);
  }
}
