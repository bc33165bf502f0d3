import type { StatusView } from "../status/status-view";
import { causeOf, type Link, type StatusSource } from "./source";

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

  get link(): Link {
    const primary = this.#primary.link;
    const fallback = this.#fallback?.source.link;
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
      const { link } = this.#primary;
      if (causeOf(link) === "forbidden") {
        this.#fallback ??= this.#startFallback(changed);
      } else if (link.state !== "retrying" || causeOf(link) === "no-agent") {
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
