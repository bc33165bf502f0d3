import type { AgentStatus } from "../../../protocol/status";
import type { StatusView } from "../../status/status-view";
import { mergeStatus } from "./merge-status";
import { type ConnectionHealth, causeOf, type StatusSource } from "./status-source";

/** Presents several agents as one. It is live while any of them is. A single agent is presented as it is. */
export class MergedSource implements StatusSource {
  readonly place: string;
  readonly #sources: Map<string, StatusSource>;
  readonly #following = new Map<string, AbortController>();
  #changed = (): void => {};
  /** Built on first use after a change. */
  #status: AgentStatus | undefined;

  /** `sources` is by each agent's namespace. */
  constructor(place: string, sources: ReadonlyMap<string, StatusSource>) {
    this.place = place;
    this.#sources = new Map(sources);
  }

  /** Follows exactly the agents in these namespaces from now on. Call it only while this source is followed. */
  setAgents(namespaces: readonly string[], sourceFor: (namespace: string) => StatusSource): void {
    const added = namespaces.filter((namespace) => !this.#sources.has(namespace));
    const removed = [...this.#sources.keys()].filter((namespace) => !namespaces.includes(namespace));
    for (const namespace of added) this.#follow(namespace, sourceFor(namespace));
    for (const namespace of removed) {
      this.#following.get(namespace)?.abort();
      this.#following.delete(namespace);
      this.#sources.delete(namespace);
    }
    if (added.length + removed.length > 0) this.#changed();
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
    const [first, second] = this.#sources.values();
    if (!second) return first?.view;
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
    this.#changed = () => {
      this.#status = undefined;
      changed();
    };
    signal.addEventListener("abort", () => {
      for (const following of this.#following.values()) following.abort();
    });
    for (const [namespace, source] of this.#sources) this.#follow(namespace, source);
  }

  #follow(namespace: string, source: StatusSource): void {
    const following = new AbortController();
    this.#sources.set(namespace, source);
    this.#following.set(namespace, following);
    source.follow(this.#changed, following.signal);
  }
}
