import { setMaxListeners } from "node:events";
import type { AgentStatus } from "../../protocol/status";
import type { StatusView } from "../status/view";
import { mergeStatus } from "./merge-status";
import { causeOf, type Link, type Source } from "./source";

/** Several agents that split a cluster, as one. It is live while any of them is. */
export class MergedSource implements Source {
  readonly place: string;
  readonly #sources: ReadonlyMap<string, Source>;
  /** Put together when it is first asked for after a change. */
  #status: AgentStatus | undefined;

  /** `sources` is by each agent's namespace. */
  constructor(place: string, sources: ReadonlyMap<string, Source>) {
    this.place = place;
    this.#sources = sources;
  }

  get link(): Link {
    const links = Array.from(this.#sources.values(), ({ link }) => link);
    // They share one login, and a first report must not lack an agent that is only a little slower.
    const decisive = (["stopped", "connecting", "live"] as const)
      .map((state) => links.find((link) => link.state === state))
      .find(Boolean);
    if (decisive) return decisive;
    const problems = new Set(links.flatMap((link) => ("problem" in link ? link.problem : [])));
    const [cause, ...otherCauses] = new Set(links.map(causeOf));
    return {
      state: "retrying",
      problem: [...problems].join(" "),
      ...(cause && otherCauses.length === 0 && { cause }),
    };
  }

  get view(): StatusView | undefined {
    const { state } = this.link;
    const parts = Array.from(this.#sources, ([namespace, { link, view }]) => ({ namespace, link, view }));
    const [freshest] = parts.flatMap(({ view }) => view ?? []).sort((a, b) => a.ageMs - b.ageMs);
    if (!freshest || state === "connecting") return undefined;
    this.#status ??= mergeStatus(parts);
    // A heartbeat moves the clock, and is no change.
    this.#status.at = freshest.status.at;
    return { place: this.place, status: this.#status, live: state === "live", ageMs: freshest.ageMs };
  }

  follow(changed: () => void, signal: AbortSignal): void {
    setMaxListeners(0, signal);
    for (const source of this.#sources.values()) {
      source.follow(() => {
        this.#status = undefined;
        changed();
      }, signal);
    }
  }
}
