import type { StatusView } from "../status/view";
import type { FeedTiming } from "./reconnecting";
import type { Route } from "./route";
import type { Link, Source } from "./source";
import { StreamSource } from "./stream";

export type { FeedTiming, Link };

/** Follows a source of status from the moment it is made until it is stopped, and outlives connections. */
export class StatusFeed {
  readonly #listeners = new Set<() => void>();
  #source: Source;
  #following = new AbortController();
  #stopped: Link | undefined;

  constructor(source: Source | Route, timing?: FeedTiming) {
    this.#source = "dial" in source ? new StreamSource(source, timing) : source;
    this.#follow();
  }

  get link(): Link {
    return this.#stopped ?? this.#source.link;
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

  /** Waits, across reconnects, until `look` finds something. Rejects if the feed stops or `signal` aborts. */
  until<T>(look: (view: StatusView) => T | undefined, signal: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const { view, link } = this;
        const found = view && look(view);
        if (found !== undefined) resolve(found);
        else if (signal.aborted) reject(signal.reason);
        else if (link.state === "stopped") reject(new Error(link.problem));
        else return;
        unsubscribe();
        signal.removeEventListener("abort", check);
      };
      const unsubscribe = this.onChange(check);
      signal.addEventListener("abort", check);
      check();
    });
  }

  /** Its listeners stay. A feed that has stopped stays stopped. */
  switchTo(source: Source): void {
    if (this.#stopped) return;
    this.#following.abort();
    this.#following = new AbortController();
    this.#source = source;
    this.#follow();
    this.#tell();
  }

  stop(problem = `You disconnected from ${this.#source.place}.`): void {
    this.#end({ state: "stopped", problem });
  }

  #follow(): void {
    const { signal } = this.#following;
    this.#source.follow(() => {
      if (signal.aborted) return;
      if (this.link.state === "stopped") this.#end(this.link);
      else this.#tell();
    }, signal);
  }

  #end(link: Link): void {
    if (this.#stopped) return;
    this.#stopped = link;
    this.#following.abort();
    this.#tell();
  }

  #tell(): void {
    for (const listener of [...this.#listeners]) listener();
  }
}
