import { Counter } from "prom-client";
import type { RequestRecord } from "../../shared/kube/api/api-client";
import { type ObjectRef, refKey, refOf } from "../../shared/kube/objects";
import { isShownApart, isWriteVerb, type Rates } from "../../shared/protocol/rates";
import { entryOf, sumOf } from "../../shared/util/maps";
import type { HourHistory } from "./history";
import { busiest, type MonotonicClock, SlidingCount, WINDOW_SECONDS } from "./sliding-window";

interface RequestSeries {
  verb: string;
  resource: string;
  identity: string | undefined;
  byStatus: Map<number, { total: number; window: SlidingCount }>;
}

interface RequestsByCause {
  object: ObjectRef;
  requests: Map<string, { verb: string; resource: string; status: number; window: SlidingCount }>;
}

/** Totals are kept for good, and a namespace can make any number of ServiceAccounts. */
const MAX_ACCOUNTS_PER_NAMESPACE = 20;

/** Counts every request that the agent makes. */
export class RequestMeter {
  readonly counter = new Counter({
    name: "undrift_requests_total",
    help: "Requests to the API server. The code is 0 where no answer came.",
    labelNames: ["verb", "resource", "code"],
    registers: [],
  });
  readonly #series = new Map<string, RequestSeries>();
  readonly #causes = new Map<string, RequestsByCause>();
  /** The ServiceAccounts that are counted by name, by the part of the name that says their namespace. */
  readonly #accounts = new Map<string, Set<string>>();
  readonly #history: HourHistory;
  readonly #now: MonotonicClock;
  readonly #startedAt: number;
  #sweptAt: number;

  constructor(history: HourHistory, now: MonotonicClock = () => performance.now()) {
    this.#history = history;
    this.#now = now;
    this.#startedAt = now();
    this.#sweptAt = now();
  }

  record({ verb, resource, status, as, cause }: RequestRecord): void {
    const identity = as && this.#countedAs(as);
    const now = this.#now();
    this.counter.inc({ verb, resource, code: status });
    this.#history.add(
      isShownApart({ resource, identity }) ? "apart" : isWriteVerb(verb) ? "writes" : "reads",
    );

    const { byStatus } = entryOf(this.#series, `${verb} ${resource} ${identity}`, () => ({
      verb,
      resource,
      identity,
      byStatus: new Map(),
    }));
    const counts = entryOf(byStatus, status, () => ({ total: 0, window: new SlidingCount() }));
    counts.total++;
    counts.window.add(now);

    if (cause) {
      const { requests } = entryOf(this.#causes, refKey(cause), () => ({
        object: refOf(cause),
        requests: new Map(),
      }));
      const key = `${verb} ${resource} ${status}`;
      entryOf(requests, key, () => ({ verb, resource, status, window: new SlidingCount() })).window.add(now);
    }
    if (now - this.#sweptAt > WINDOW_SECONDS * 1000) this.#sweep(now);
  }

  rates(): Pick<Rates, "windowSeconds" | "requests" | "causes"> {
    const now = this.#now();
    this.#sweep(now);
    return {
      windowSeconds: Math.min(WINDOW_SECONDS, Math.max(1, Math.ceil((now - this.#startedAt) / 1000))),
      requests: Array.from(this.#series.values(), (series) => seriesRow(series, now)),
      causes: busiest(Array.from(this.#causes.values(), (cause) => causeRow(cause, now))),
    };
  }

  #countedAs(user: string): string {
    const prefix = user.slice(0, user.lastIndexOf(":") + 1);
    const named = entryOf(this.#accounts, prefix, () => new Set());
    if (named.size < MAX_ACCOUNTS_PER_NAMESPACE) named.add(user);
    return named.has(user) ? user : `${prefix}(others)`;
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [object, { requests }] of this.#causes) {
      for (const [key, { window }] of requests) if (window.count(now) === 0) requests.delete(key);
      if (requests.size === 0) this.#causes.delete(object);
    }
  }
}

function seriesRow({ byStatus, ...series }: RequestSeries, now: number): Rates["requests"][number] {
  const statuses = Array.from(byStatus, ([status, { total, window }]) => ({
    status,
    recent: window.count(now),
    total,
  }));
  return {
    ...series,
    recent: sumOf(statuses, ({ recent }) => recent),
    total: sumOf(statuses, ({ total }) => total),
    statuses,
  };
}

function causeRow(cause: RequestsByCause, now: number): Rates["causes"][number] {
  const requests = Array.from(cause.requests.values(), ({ window, ...request }) => ({
    ...request,
    recent: window.count(now),
  }));
  return { object: cause.object, recent: sumOf(requests, ({ recent }) => recent), requests };
}
