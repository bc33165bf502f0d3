import * as v from "valibot";
import { MissingKeyError } from "../../firing/resolve-action";
import type { ObjectRef } from "../../../../kube/objects";
import type { Condition } from "../../../../protocol/report";
import { isObject, type JsonObject, member } from "../../../../util/interpreter/json";
import { sleep } from "../../../../util/sleep";
import { WriteHeldError } from "../../../../../agent/trigger/argo-objects/account-client";
import {
  conditionFor,
  type EventOf,
  type ListenerStatus,
  type SourceContext,
  type SourceListener,
} from "../../interfaces/source-type";

const MAX_CAUGHT_UP = 1000;
/** The clock may be set, or the machine suspended, during a long wait. */
const MAX_SLEEP_MS = 60_000;
const StoredTick = v.pipe(v.string(), v.parseJson(), v.object({ eventTime: v.string() }));

/** As Go prints a time: `2026-07-18 12:00:00.001 +0000 UTC`. */
export function goTime(at: number): string {
  return `${new Date(at)
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000|0{0,2})Z$/, "")} +0000 UTC`;
}

/** NaN if it is not such a time. What Argo stored is read too. */
export function parseGoTime(text: string): number {
  const [, day, time, hours, minutes] = /^(\d{4}-\d\d-\d\d) ([\d:.]+) ([+-]\d\d)(\d\d)/.exec(text) ?? [];
  return Date.parse(`${day}T${time}${hours}:${minutes}`);
}

/** Gives an event at each tick of a schedule. */
export class Calendar implements SourceListener {
  readonly #context: SourceContext;
  readonly #event: EventOf<"calendar">;
  readonly #stopped = new AbortController();
  #isStarted = false;
  #setback: Condition | undefined;

  constructor(context: SourceContext, event: EventOf<"calendar">) {
    this.#context = context;
    this.#event = event;
  }

  async sync(): Promise<ListenerStatus> {
    const { activity: doing } = this.#event;
    try {
      if (!this.#isStarted) void this.#run(await this.#lastTick());
      this.#isStarted = true;
      return { activity: doing, warning: this.#setback };
    } catch (error) {
      // Ticking on would write over the very time that catching up starts from.
      return {
        activity: doing,
        problem: conditionFor(this.#context.account.explain(error), "read the last tick"),
        retry: true,
      };
    }
  }

  stop(): void {
    this.#stopped.abort();
  }

  get #key(): string {
    return `${this.#context.source.name}.${this.#event.name}`;
  }

  #memory(name: string): ObjectRef {
    return { apiVersion: "v1", kind: "ConfigMap", namespace: this.#context.source.namespace, name };
  }

  async #lastTick(): Promise<number> {
    const { persistence: memory, catchUpMs } = this.#event;
    if (!memory || catchUpMs === 0) return Number.NaN;
    const data = (await this.#context.account.get(this.#memory(memory.name)))?.data;
    const stored = v.safeParse(StoredTick, isObject(data) ? member(data, this.#key) : undefined);
    return stored.success ? parseGoTime(stored.output.eventTime) : Number.NaN;
  }

  async #run(lastTick: number): Promise<void> {
    const { signal } = this.#stopped;
    const { schedule } = this.#event;
    let due = schedule(Number.isNaN(lastTick) ? Date.now() : await this.#catchUp(lastTick));
    while (!signal.aborted) {
      if (Date.now() < due) {
        await sleep(Math.min(due - Date.now(), MAX_SLEEP_MS), signal);
        continue;
      }
      await this.#store(await this.#tick(due));
      due = schedule(due);
      if (due > Date.now()) continue;
      this.#context.note(
        this.#event.name,
        "skipped: a tick came while the one before was still being delivered",
      );
      due = schedule(Date.now());
    }
  }

  /** Returns the time to go on from. */
  async #catchUp(lastTick: number): Promise<number> {
    const { schedule, catchUpMs, name } = this.#event;
    const now = Date.now();
    // The stored time is the ConfigMap author's, and may lie in the future or before 1970.
    let last = Math.min(now, Math.max(lastTick, now - catchUpMs, 0));
    let payload: JsonObject | undefined;
    for (let ticks = 0; schedule(last) <= now && !this.#stopped.signal.aborted; ticks++) {
      if (ticks === MAX_CAUGHT_UP) {
        this.#context.note(name, `skipped the missed ticks after the first ${MAX_CAUGHT_UP}`);
        last = now;
        break;
      }
      last = schedule(last);
      payload = (await this.#tick(last)) ?? payload;
    }
    await this.#store(payload);
    return last;
  }

  async #tick(at: number): Promise<JsonObject | undefined> {
    if (this.#event.isExcluded(at)) {
      this.#context.note(this.#event.name, "skipped: the day is in exclusionDates");
      return undefined;
    }
    const payload = { eventTime: goTime(at) };
    await this.#context.emit(this.#event, payload);
    return payload;
  }

  async #store(payload: JsonObject | undefined): Promise<void> {
    const { account, changed } = this.#context;
    const { persistence: memory } = this.#event;
    if (!memory || !payload || this.#stopped.signal.aborted) return;
    const target = this.#memory(memory.name);
    const body = { metadata: { name: memory.name }, data: { [this.#key]: JSON.stringify(payload) } };
    try {
      if ((await account.write({ verb: "patch", target, body })) === "outdated") {
        if (!memory.create) throw new MissingKeyError("ConfigMap", memory.name, undefined);
        await account.write({ verb: "create", target, body });
      }
      this.#setback = undefined;
    } catch (error) {
      this.#setback =
        error instanceof WriteHeldError
          ? undefined
          : conditionFor(account.explain(error), "store the last tick");
    }
    changed();
  }
}
