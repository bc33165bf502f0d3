import type { StatusView } from "../status/view";
import { causeOf, type Link, type Source } from "./source";

/** The first source, or while that is forbidden, the second. The first is tried all along. */
export class FallbackSource implements Source {
  readonly #first: Source;
  readonly #makeSecond: () => Source;
  #second: { source: Source; following: AbortController } | undefined;

  constructor(first: Source, makeSecond: () => Source) {
    this.#first = first;
    this.#makeSecond = makeSecond;
  }

  get place(): string {
    return this.#first.place;
  }

  get link(): Link {
    const first = this.#first.link;
    const second = this.#second?.source.link;
    if (!second) return first;
    return causeOf(second) === "forbidden" && "problem" in first && "problem" in second
      ? { ...second, problem: `${first.problem} Its Events cannot be read either. ${second.problem}` }
      : second;
  }

  get view(): StatusView | undefined {
    return this.#second?.source.view ?? this.#first.view;
  }

  follow(changed: () => void, signal: AbortSignal): void {
    signal.addEventListener("abort", () => this.#second?.following.abort());
    this.#first.follow(() => {
      const { link } = this.#first;
      if (causeOf(link) === "forbidden") {
        this.#second ??= this.#startSecond(changed);
      } else if (link.state !== "retrying" || causeOf(link) === "no-agent") {
        this.#second?.following.abort();
        this.#second = undefined;
      }
      changed();
    }, signal);
  }

  #startSecond(changed: () => void): { source: Source; following: AbortController } {
    const second = { source: this.#makeSecond(), following: new AbortController() };
    second.source.follow(changed, second.following.signal);
    return second;
  }
}
