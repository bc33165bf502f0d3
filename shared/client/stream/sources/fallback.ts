import type { StatusView } from "../../status/status-view";
import { type ConnectionHealth, causeOf, type StatusSource } from "./status-source";

/** Uses the fallback while the primary source is forbidden. The primary source keeps being retried. */
export class FallbackSource implements StatusSource {
  readonly #primary: StatusSource;
  readonly #makeFallback: () => StatusSource;
  #fallback: { source: StatusSource; following: AbortController } | undefined;

  constructor(primary: StatusSource, makeFallback: () => StatusSource) {
    this.#primary = primary;
    this.#makeFallback = makeFallback;
  }

  get place(): string {
    return this.#primary.place;
  }

  get health(): ConnectionHealth {
    const primary = this.#primary.health;
    const fallback = this.#fallback?.source.health;
    if (!fallback) return primary;
    return causeOf(fallback) === "forbidden" && "problem" in primary && "problem" in fallback
      ? { ...fallback, problem: `${primary.problem} Its Events cannot be read either. ${fallback.problem}` }
      : fallback;
  }

  get view(): StatusView | undefined {
    return this.#fallback?.source.view ?? this.#primary.view;
  }

  follow(changed: () => void, signal: AbortSignal): void {
    signal.addEventListener("abort", () => this.#fallback?.following.abort());
    this.#primary.follow(() => {
      const { health } = this.#primary;
      if (causeOf(health) === "forbidden") {
        this.#fallback ??= this.#startFallback(changed);
      } else if (health.state !== "retrying" || causeOf(health) === "no-agent") {
        this.#fallback?.following.abort();
        this.#fallback = undefined;
      }
      changed();
    }, signal);
  }

  #startFallback(changed: () => void): { source: StatusSource; following: AbortController } {
    const fallback = { source: this.#makeFallback(), following: new AbortController() };
    fallback.source.follow(changed, fallback.following.signal);
    return fallback;
  }
}
