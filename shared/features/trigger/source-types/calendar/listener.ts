import * as v from "valibot";
import type { ObjectRef } from "../../../../kube/objects";
import { isObject, type JsonObject, member } from "../../../../util/interpreter/json";
import type { Condition } from "../../../common/report";
import { MissingKeyError } from "../../interfaces/cluster";
import { conditionFor } from "../../interfaces/problem";
import type {
  ListenerStatus,
  SourceContext,
  SourceEvent,
  SourceListener,
} from "../../interfaces/source-type";
import type { CalendarSpec } from "./spec";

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

/** Reads what `goTime` writes, and the longer form that Argo stores. Returns NaN for any other text. */
export function parseGoTime(text: string): number {
  const [, day, time, hours, minutes] = /^(\d{4}-\d\d-\d\d) ([\d:.]+) ([+-]\d\d)(\d\d)/.exec(text) ?? [];
  return Date.parse(`${day}T${time}${hours}:${minutes}`);
}

/** Waits for each tick, and stores the last one if the event has `persistence`. */
export class CalendarListener implements SourceListener {
  readonly #context: SourceContext;
  readonly #event: SourceEvent<CalendarSpec>;
  readonly #stopped = new AbortController();
  #isStarted = false;
  #warning: Condition | undefined;

  constructor(context: SourceContext, event: SourceEvent<CalendarSpec>) {
    this.#context = context;
    this.#event = event;
  }

  async sync(): Promise<ListenerStatus> {
    const { activity } = this.#event;
    try {
      if (!this.#isStarted) void this.#run(await this.#lastTick());
      this.#isStarted = true;
      return { activity, warning: this.#warning };
    } catch (error) {
      // Do not start yet: a tick would overwrite the stored time from which missed ticks are counted.
      return {
        activity,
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

  #configMap(name: string): ObjectRef {
    return { apiVersion: "v1", kind: "ConfigMap", namespace: this.#context.source.namespace, name };
  }

  async #lastTick(): Promise<number> {
    const { persistence, catchUpMs } = this.#event;
    if (!persistence || catchUpMs === 0) return Number.NaN;
    const data = (await this.#context.account.get(this.#configMap(persistence.name)))?.data;
    const stored = v.safeParse(StoredTick, isObject(data) ? member(data, this.#key) : undefined);
    return stored.success ? parseGoTime(stored.output.eventTime) : Number.NaN;
  }

  async #run(lastTick: number): Promise<void> {
    const { signal } = this.#stopped;
    const { schedule } = this.#event;
    await this.#context.awaitTurn();
    let due = schedule(Number.isNaN(lastTick) ? Date.now() : await this.#catchUp(lastTick));
    while (!signal.aborted) {
      if (Date.now() < due) {
        await this.#context.sleep(Math.min(due - Date.now(), MAX_SLEEP_MS), signal);
        continue;
      }
      await this.#store(await this.#tick(due));
      // Finding the next tick of a schedule is costly, and a namespace can have thousands.
      await this.#context.awaitTurn();
      due = schedule(due);
      if (due > Date.now()) continue;
      this.#context.note(
        this.#event.name,
        "skipped: a tick came while the one before was still being delivered",
      );
      due = schedule(Date.now());
    }
  }

  /** Emits the ticks that were missed, and returns the time from which the schedule continues. */
  async #catchUp(lastTick: number): Promise<number> {
    const { schedule, catchUpMs, name } = this.#event;
    const now = Date.now();
    // Anyone may have edited the stored time, so it can lie in the future or before 1970.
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
      await this.#context.awaitTurn();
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
    const { persistence } = this.#event;
    if (!persistence || !payload || this.#stopped.signal.aborted) return;
    const target = this.#configMap(persistence.name);
    const body = { metadata: { name: persistence.name }, data: { [this.#key]: JSON.stringify(payload) } };
    try {
      if ((await account.write({ verb: "patch", target, body })) === "outdated") {
        if (!persistence.create) throw new MissingKeyError("ConfigMap", persistence.name, undefined);
        await account.write({ verb: "create", target, body });
      }
      this.#warning = undefined;
    } catch (error) {
      const problem = account.explain(error);
      this.#warning = problem.reason === "Paused" ? undefined : conditionFor(problem, "store the last tick");
    }
    changed();
  }
}
