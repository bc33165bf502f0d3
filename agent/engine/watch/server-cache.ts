import { hasStatus } from "../../../shared/kube/errors";
import { isNewer } from "./meta";

/**
 * Makes a list that matches no object, and returns its version: that of the watch cache with `"0"`, otherwise
 * etcd's.
 */
export type FetchVersion = (resourceVersion?: "0") => Promise<string>;

const CHECK_EVERY_MS = 55_000;
/** The server waits 3 s for its cache before it gives up on it. */
const WAITED_MS = 2500;
/** A single slow answer may be due to load, so the cache counts as behind only after this many in a row. */
const MIN_SLOW_CHECKS = 2;

/**
 * Notices that the API server's own cache, which feeds every watch, has been cut off from etcd.
 *
 * From Kubernetes 1.31 on a recent etcd, the server answers a consistent list by waiting for its cache to
 * catch up. So a list that had to wait, after which the cache is still behind, shows the fault. Other
 * servers read etcd directly and never wait, so there this finds nothing and raises no false alarm.
 */
export class ServerCacheCheck {
  readonly #now: () => number;
  #checkedAt: number;
  #slowChecks = 0;

  constructor(now: () => number = () => performance.now()) {
    this.#now = now;
    this.#checkedAt = now();
  }

  get isBehind(): boolean {
    return this.#slowChecks >= MIN_SLOW_CHECKS;
  }

  async runIfDue(fetchVersion: FetchVersion): Promise<void> {
    const startedAt = this.#now();
    if (this.#slowChecks === 0 && startedAt - this.#checkedAt < CHECK_EVERY_MS) return;
    this.#checkedAt = startedAt;

    const newest = await fetchVersion().catch((error: unknown) => {
      if (hasStatus(error, 429, 504)) return undefined;
      throw error;
    });
    const waited = this.#now() - startedAt >= WAITED_MS;
    const isSlowAndBehind = waited && (newest === undefined || isNewer(newest, await fetchVersion("0")));
    if (isSlowAndBehind) this.#slowChecks++;
    else if (newest !== undefined) this.#slowChecks = 0;
  }
}
