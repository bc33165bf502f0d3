import { isWriteVerb } from "../../protocol/rates";
import { entryOf } from "../../util/maps";
import type { AuditEntry } from "./entries";

/** Requests of clients and objects beyond these limits are counted together, under `OTHERS`. */
const MAX_CLIENTS = 50_000;
const MAX_ROWS = 300_000;
const OTHERS = "(others)";
/** No rate is given for a shorter time than this. */
const MIN_SPAN_MS = 1000;

interface RequestCounts {
  requests: number;
  writes: number;
  /** Answered with an error. */
  failed: number;
  /** Updates that the log proves to have changed nothing. There may have been more. */
  unchangedAtLeast: number;
}

interface TimeSpan {
  from: string;
  to: string;
  seconds: number;
}

/** Null where the span is too short for a rate. */
export interface PerSecond {
  perSecond: number | null;
  writesPerSecond: number | null;
}

interface AuditedObject extends RequestCounts {
  resource: string;
  namespace?: string;
  name?: string;
  verbs: Record<string, number>;
}

/** A client's rates are averages over the whole log. Those in `active` run from its first request to its last. */
export interface AuditedClient extends RequestCounts, PerSecond {
  user: string;
  as?: string;
  /** The user agent, without its version. */
  program: string;
  active: TimeSpan & PerSecond;
  verbs: Record<string, number>;
  objects: AuditedObject[];
}

export interface AuditRates extends RequestCounts, TimeSpan, PerSecond {
  clients: AuditedClient[];
}

type RequestTarget = Pick<AuditedObject, "resource" | "namespace" | "name">;

class RequestCounter {
  readonly counts: RequestCounts = { requests: 0, writes: 0, failed: 0, unchangedAtLeast: 0 };
  readonly #verbs = new Map<string, number>();
  #from = Number.POSITIVE_INFINITY;
  #to = Number.NEGATIVE_INFINITY;

  add({ verb, failed, at = 0 }: AuditEntry, unchanged: boolean): void {
    this.counts.requests++;
    this.counts.writes += Number(isWriteVerb(verb));
    this.counts.failed += Number(failed);
    this.counts.unchangedAtLeast += Number(unchanged);
    this.#verbs.set(verb, (this.#verbs.get(verb) ?? 0) + 1);
    this.extendTo(at);
  }

  extendTo(at: number): void {
    this.#from = Math.min(this.#from, at);
    this.#to = Math.max(this.#to, at);
  }

  get verbs(): Record<string, number> {
    return Object.fromEntries([...this.#verbs].sort(([a, x], [b, y]) => y - x || a.localeCompare(b)));
  }

  get span(): TimeSpan {
    const [from, to] = [new Date(this.#from).toISOString(), new Date(this.#to).toISOString()];
    return { from, to, seconds: (this.#to - this.#from) / 1000 };
  }

  ratesOver({ seconds }: TimeSpan): PerSecond {
    const rate = (amount: number): number | null => (seconds * 1000 < MIN_SPAN_MS ? null : amount / seconds);
    return { perSecond: rate(this.counts.requests), writesPerSecond: rate(this.counts.writes) };
  }
}

interface ClientTally {
  identity: Pick<AuditedClient, "user" | "as" | "program">;
  counter: RequestCounter;
  objects: Map<string, { target: RequestTarget; counter: RequestCounter; basedOn?: string }>;
}

/** Sums requests by client, object and verb, in bounded memory. */
export class AuditTally {
  readonly #all = new RequestCounter();
  readonly #clients = new Map<string, ClientTally>();
  #rows = 0;

  get isEmpty(): boolean {
    return this.#all.counts.requests === 0;
  }

  /** Call this for every entry. One that is not counted still shows that the log covers that time. */
  extendTimeSpan(at: number): void {
    this.#all.extendTo(at);
  }

  add(entry: AuditEntry): void {
    const client = this.#clientOf(entry);
    const object = this.#objectOf(client, entry);
    // Had the earlier update changed anything, a second one from the same version would have been refused.
    const unchanged = entry.basedOn !== undefined && entry.basedOn === object.basedOn;
    if (entry.basedOn !== undefined && object.target.resource !== OTHERS) object.basedOn = entry.basedOn;
    for (const counter of [this.#all, client.counter, object.counter]) counter.add(entry, unchanged);
  }

  rates(): AuditRates {
    const { span, counts } = this.#all;
    const clients = Array.from(this.#clients.values(), ({ identity, counter, objects }) => ({
      ...identity,
      ...counter.counts,
      ...counter.ratesOver(span),
      active: { ...counter.span, ...counter.ratesOver(counter.span) },
      verbs: counter.verbs,
      objects: mostRequestsFirst(
        Array.from(objects.values(), (one) => ({
          ...one.target,
          ...one.counter.counts,
          verbs: one.counter.verbs,
        })),
      ),
    }));
    return { ...span, ...counts, ...this.#all.ratesOver(span), clients: mostRequestsFirst(clients) };
  }

  #clientOf({ user, as, userAgent }: AuditEntry): ClientTally {
    const identity = { user, as, program: userAgent.split("/", 1).join() };
    const key = `${user}\n${as}\n${identity.program}`;
    const fits = this.#clients.size < MAX_CLIENTS || this.#clients.has(key);
    return entryOf(this.#clients, fits ? key : OTHERS, () => ({
      identity: fits ? identity : { user: OTHERS, program: "" },
      counter: new RequestCounter(),
      objects: new Map(),
    }));
  }

  #objectOf({ objects }: ClientTally, { resource, namespace, name }: AuditEntry) {
    const key = `${resource}\n${namespace}\n${name}`;
    const fits = this.#rows < MAX_ROWS || objects.has(key);
    return entryOf(objects, fits ? key : OTHERS, () => {
      this.#rows++;
      return {
        target: fits ? { resource, namespace, name } : { resource: OTHERS },
        counter: new RequestCounter(),
      };
    });
  }
}

function mostRequestsFirst<Row extends RequestCounts>(rows: Row[]): Row[] {
  return rows.sort((a, b) => b.requests - a.requests);
}
