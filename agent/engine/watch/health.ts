import type { WatcherState, WatcherStatus } from "../../../shared/protocol/watchers";

const KEPT_RECONNECTS = 5;

type HealthStatus = Omit<
  WatcherStatus,
  "id" | "resource" | "namespace" | "selector" | "identity" | "objects"
>;

/** A watcher's state, and its counts of lists and reconnects. */
export class WatcherHealth {
  state: WatcherState = "listing";
  message: string | undefined;
  /** While it is forbidden: the rule that RBAC lacks, if that is the cause. */
  missingRule: string | undefined;
  lists = 0;
  readonly #onChange: () => void;
  #since = Date.now();
  #currentAt: number | undefined;
  #reconnects = 0;
  #recentReconnects: HealthStatus["recentReconnects"] = [];

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  enter(state: WatcherState, message?: string, missingRule?: string): void {
    if (state === this.state && message === this.message) return;
    if (state !== this.state) this.#since = Date.now();
    this.state = state;
    this.message = message;
    this.missingRule = missingRule;
    this.#onChange();
  }

  /** Records that the cache is known to be current now. */
  confirm(): void {
    this.#currentAt = Date.now();
  }

  /** Call this only after a fault. A watch that the server ends at its timeout does not count. */
  countReconnect(cause: string): void {
    this.#reconnects++;
    const reconnect = { at: new Date().toISOString(), cause };
    this.#recentReconnects = [reconnect, ...this.#recentReconnects].slice(0, KEPT_RECONNECTS);
  }

  report(): HealthStatus {
    return {
      state: this.state,
      message: this.message,
      since: new Date(this.#since).toISOString(),
      currentAt: this.#currentAt === undefined ? undefined : new Date(this.#currentAt).toISOString(),
      lists: this.lists,
      reconnects: this.#reconnects,
      recentReconnects: this.#recentReconnects,
    };
  }
}
