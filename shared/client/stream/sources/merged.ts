import { setMaxListeners } from "node:events";
import type { AgentStatus } from "../../../protocol/status";
import type { StatusView } from "../../status/status-view";
import { mergeStatus } from "./merge-status";
import { type ConnectionHealth, causeOf, type StatusSource } from "./status-source";

/** Presents several agents that split a cluster as one. It is live while any of them is. */
export class MergedSource implements StatusSource {
  readonly place: string;
  readonly #sources: ReadonlyMap<string, StatusSource>;
  /** Built on first use after a change. */
  #status: AgentStatus | undefined;

  /** `sources` is by each agent's namespace. */
  constructor(place: string, sources: ReadonlyMap<string, StatusSource>) {
    this.place = place;
    this.#sources = sources;
  }

  get health(): ConnectionHealth {
    const healths = Array.from(this.#sources.values(), ({ health }) => health);
    // The agents share one login, so one that has stopped stops all. One that is connecting is waited for, so
    // that the first status is complete.
    const decisive = (["stopped", "connecting", "live"] as const)
      .map((state) => healths.find((health) => health.state === state))
      .find(Boolean);
    if (decisive) return decisive;
    const problems = new Set(healths.flatMap((health) => ("problem" in health ? health.problem : [])));
    const [cause, ...otherCauses] = new Set(healths.map(causeOf));
    return {
      state: "retrying",
      problem: [...problems].join(" "),
      ...(cause && otherCauses.length === 0 && { cause }),
    };
  }

  get view(): StatusView | undefined {
    const { state } = this.health;
    const members = Array.from(this.#sources, ([namespace, { health, view }]) => ({
      namespace,
      health,
      view,
    }));
    const [freshest] = members.flatMap(({ view }) => view ?? []).sort((a, b) => a.ageMs - b.ageMs);
    if (!freshest || state === "connecting") return undefined;
    this.#status ??= mergeStatus(members);
    // A heartbeat advances the clock without causing a new merge.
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
