import type { StatusView } from "../status/status-view";
import type { AgentRoute } from "./routes/route";
import type { FeedTiming } from "./sources/reconnecting";
import type { ConnectionHealth, StatusSource } from "./sources/status-source";
import { StreamSource } from "./sources/stream";

/** Follows a status source, across reconnects, from its creation until it is stopped. */
export class StatusFeed {
  readonly #listeners = new Set<() => void>();
  #source: StatusSource;
  #following = new AbortController();
  #stopped: ConnectionHealth | undefined;

  constructor(source: StatusSource | AgentRoute, timing?: FeedTiming) {
    this.#source = "dial" in source ? new StreamSource(source, timing) : source;
    this.#follow();
  }

  get health(): ConnectionHealth {
    return this.#stopped ?? this.#source.health;
  }

  /** What the agent last said, which is kept when the connection is lost. */
  get view(): StatusView | undefined {
    const { view } = this.#source;
    return view && this.#stopped ? { ...view, live: false } : view;
  }

  /** Returns the function that unsubscribes. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Waits, across reconnects, until `find` finds something. Rejects if the feed stops or `signal` aborts. */
  until<T>(find: (view: StatusView) => T | undefined, signal: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const { view, health } = this;
        const found = view && find(view);
        if (found !== undefined) resolve(found);
        else if (signal.aborted) reject(signal.reason);
        else if (health.state === "stopped") reject(new Error(health.problem));
        else return;
        unsubscribe();
        signal.removeEventListener("abort", check);
      };
      const unsubscribe = this.onChange(check);
      signal.addEventListener("abort", check);
      check();
    });
  }

  /** Replaces the source and keeps the listeners. It does nothing once the feed has stopped. */
  switchTo(source: StatusSource): void {
    if (this.#stopped) return;
    this.#following.abort();
    this.#following = new AbortController();
    this.#source = source;
    this.#follow();
    this.#notify();
  }

  stop(problem = `You disconnected from ${this.#source.place}.`): void {
    this.#end({ state: "stopped", problem });
  }

  #follow(): void {
    const { signal } = this.#following;
    this.#source.follow(() => {
      if (signal.aborted) return;
      if (this.health.state === "stopped") this.#end(this.health);
      else this.#notify();
    }, signal);
  }

  #end(health: ConnectionHealth): void {
    if (this.#stopped) return;
    this.#stopped = health;
    this.#following.abort();
    this.#notify();
  }

  #notify(): void {
    for (const listener of [...this.#listeners]) listener();
  }
}
