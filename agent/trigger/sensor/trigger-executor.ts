import type { EventsByDependency } from "../../../shared/features/trigger/events/event";
import { EVENT_SOURCE } from "../../../shared/features/trigger/spec/common";
import type { Trigger } from "../../../shared/features/trigger/spec/sensor";
import { describeRef, type ObjectRef } from "../../../shared/kube/objects";
import { Semaphore } from "../../../shared/util/semaphore";
import { sleep } from "../../../shared/util/sleep";
import type { Hold } from "../../engine/write/write-result";
import { userOf, WriteHeldError } from "../argo-objects/account-client";
import type { SensorContext } from "./context";
import { TimeSlice } from "./time-slice";
import {
  logEvents,
  TriggerAttempt,
  type TriggerFailure,
  type TriggerResult,
  waitAfter,
} from "./trigger-attempt";

interface FinishedAttempt {
  attempt: TriggerAttempt;
  result: TriggerResult;
}

const CONCURRENT_CALLS = 8;
/** Looking at the stop button costs no request. */
const PAUSE_POLL_MS = 200;

/** Takes one trigger's firings through its brake, rate limit and retries. */
export class TriggerExecutor {
  /** Why the firing in front waits for the stop button. */
  pausedBecause: string | undefined;
  /** How many firings wait because each was caused by the one before. */
  braked = 0;
  retrying: TriggerFailure | undefined;
  readonly #context: SensorContext;
  /** Writes go out in the order of their events. A retry takes a new place in the line. */
  readonly #inOrder = new Semaphore(1);
  readonly #calls = new Semaphore(CONCURRENT_CALLS);
  readonly #brake = new Semaphore(1);
  readonly #turns = new Semaphore(1);
  readonly #slice = new TimeSlice();
  #attemptedAt = Number.NEGATIVE_INFINITY;
  #loggedAt = Number.NEGATIVE_INFINITY;

  constructor(context: SensorContext) {
    this.#context = context;
  }

  /** `current` gives the trigger as it is now, since it may be edited meanwhile. Undefined if it was stopped first. */
  async fire(current: () => Trigger, events: EventsByDependency): Promise<TriggerResult | undefined> {
    const { signal, changed } = this.#context;
    for (let attempts = 1; ; attempts++) {
      const result = await this.#attempt(current, events);
      const { retry, name, template } = current();
      if (!result || (signal.aborted && "cause" in result)) return undefined;
      // A `log` trigger's own line says that it fired.
      if (!template.log || "cause" in result) this.#log(name, result, attempts);
      const isLast = "done" in result || !retry || attempts >= retry.attempts;
      this.retrying = isLast ? undefined : result;
      if (isLast) return result;
      changed();
      await sleep(waitAfter(attempts, retry), signal);
    }
  }

  /** A line in the log that nothing holds back needs no queue. Undefined if this firing is not one. */
  fireAtOnce(
    { name, action, parameters, spacingMs }: Trigger,
    events: EventsByDependency,
  ): TriggerResult | undefined {
    // The first firing waits until it is known where the stop button is down.
    const isFirst = this.#attemptedAt === Number.NEGATIVE_INFINITY;
    if (action?.type !== "log" || parameters.length > 0 || spacingMs > 0 || isFirst) return undefined;
    if (this.#context.loops.waitMs(events) > 0 || this.#holdFor(this.#sourcesOf(events))) return undefined;
    return logEvents(this.#context, name, events, this.#mayLog(action.intervalMs));
  }

  async #attempt(current: () => Trigger, events: EventsByDependency): Promise<TriggerResult | undefined> {
    const { loops: feedback } = this.#context;
    const slots = current().template.http ? this.#calls : this.#inOrder;
    // The write that caused these events may have been the one in front, so the brake is asked at our turn.
    const run = (): Promise<FinishedAttempt | undefined> => this.#runWhenDue(current, events);
    const first = await slots.run(async () => feedback.waitMs(events) || run());
    if (typeof first === "number") await this.#waitAtBrake(first);
    const tried = typeof first === "number" ? await slots.run(run) : first;
    return tried?.attempt.confirm(tried.result);
  }

  async #waitAtBrake(ms: number): Promise<void> {
    this.braked++;
    this.#context.changed();
    await this.#brake.run(() => sleep(ms, this.#context.signal));
    this.braked--;
  }

  async #runWhenDue(
    current: () => Trigger,
    events: EventsByDependency,
  ): Promise<FinishedAttempt | undefined> {
    const { requests } = this.#context;
    const involved = this.#sourcesOf(events);
    for (;;) {
      await this.#turns.run(() => this.#awaitTurn(current, involved));
      const run = (): Promise<FinishedAttempt | undefined> => this.#run(current(), events);
      try {
        return await (writesObjects(current()) ? requests.run(run) : run());
      } catch (error) {
        if (!(error instanceof WriteHeldError)) throw error;
        involved.push(error.target);
      }
    }
  }

  async #run(trigger: Trigger, events: EventsByDependency): Promise<FinishedAttempt | undefined> {
    if (this.#context.signal.aborted) return undefined;
    const attempt = new TriggerAttempt(this.#context, trigger, events);
    return { attempt, result: await attempt.run((intervalMs) => this.#mayLog(intervalMs)) };
  }

  async #awaitTurn(current: () => Trigger, involved: readonly ObjectRef[]): Promise<void> {
    const { engine, signal, changed } = this.#context;
    await engine.control.loaded;
    // A firing that logs or fails waits for no socket, so a queue of them would keep the agent from all of its own.
    await this.#slice.yieldIfSpent();
    while (!signal.aborted) {
      const hold = this.#holdFor(involved);
      if (hold?.because !== this.pausedBecause) changed();
      this.pausedBecause = hold?.because;
      const waitMs = this.#attemptedAt + current().spacingMs - performance.now();
      if (!hold && waitMs <= 0) break;
      await sleep(hold ? PAUSE_POLL_MS : Math.min(waitMs, PAUSE_POLL_MS), signal);
    }
    this.#attemptedAt = performance.now();
  }

  #sourcesOf(events: EventsByDependency): ObjectRef[] {
    const { apiVersion, kind } = EVENT_SOURCE;
    const { namespace } = this.#context.sensor;
    return [...events.values()].map(({ context }) => ({ apiVersion, kind, namespace, name: context.source }));
  }

  #holdFor(involved: readonly ObjectRef[]): Hold | undefined {
    const { engine, sensor, account } = this.#context;
    const as = userOf(sensor.namespace, account());
    for (const target of involved) {
      const hold = engine.writer.holdFor({ target, cause: sensor, as });
      if (hold) return hold;
    }
    return undefined;
  }

  #mayLog(intervalMs: number): boolean {
    if (performance.now() - this.#loggedAt < intervalMs) return false;
    this.#loggedAt = performance.now();
    return true;
  }

  #log(trigger: string, result: TriggerResult, attempt: number): void {
    const { engine, sensor, account } = this.#context;
    const fields = { sensor: describeRef(sensor), trigger, as: userOf(sensor.namespace, account()), attempt };
    if ("done" in result) engine.log.info("trigger fired", { ...fields, result: result.done });
    else engine.log.warn("trigger failed", { ...fields, reason: result.reason, detail: result.cause });
  }
}

function writesObjects({ template }: Trigger): boolean {
  return !template.http && !template.log;
}
