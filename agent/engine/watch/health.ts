import type { WatcherState, WatcherStatus } from "../../../shared/protocol/watchers";

const KEPT_RECONNECTS = 5;

type HealthStatus = Omit<
  WatcherStatus,
  "id" | "resource" | "namespace" | "selector" | "identity" | "objects"
>;

/** What a watcher has to say about itself. */
export class WatcherHealth {
  state: WatcherState = "listing";
  message: string | undefined;
  lists = 0;
  readonly #onChange: () => void;
  #since = Date.now();
  #currentAt: number | undefined;
  #reconnects = 0;
  #recentReconnects: HealthStatus["recentReconnects"] = [];

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  enter(state: WatcherState, message?: string): void {
    if (state === this.state && message === this.message) return;
    if (state !== this.state) this.#since = Date.now();
    this.state = state;
    this.message = message;
    this.#onChange();
  }

  /** The view is known to be current as of now. */
  confirm(): void {
    this.#currentAt = Date.now();
  }

  /** A watch that the server ends on schedule is no reconnect. */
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
