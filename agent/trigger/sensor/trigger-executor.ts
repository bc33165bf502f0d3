import type { EventsByDependency } from "../../../shared/features/trigger/events/event";
import type { Trigger } from "../../../shared/features/trigger/spec/sensor";
import { describeRef, type ObjectRef, refOf } from "../../../shared/kube/objects";
import { entryOf } from "../../../shared/util/maps";
import { Semaphore } from "../../../shared/util/semaphore";
import { sleep } from "../../../shared/util/sleep";
import type { Hold } from "../../engine/write/write-result";
import { userOf, WriteHeldError } from "../argo-objects/account-client";
import { type SensorContext, sourcesOfEvents } from "./context";
import { TriggerAttempt, type TriggerFailure, type TriggerResult, waitAfter } from "./trigger-attempt";

interface FinishedAttempt {
  attempt: TriggerAttempt;
  result: TriggerResult;
}

/** How often a paused firing checks the stop button. The check reads a cache and sends no request. */
const PAUSE_POLL_MS = 200;

/** Runs one trigger's firings, and applies the stop button, the brake on loops, `rateLimit` and `retryStrategy`. */
export class TriggerExecutor {
  /** Why the first firing in the queue is paused. */
  pausedBecause: string | undefined;
  /** How many firings wait because each was caused by the one before. */
  braked = 0;
  retrying: TriggerFailure | undefined;
  readonly #context: SensorContext;
  /** By the `concurrency` of the trigger's type, which an edit can change. A retry joins the end of the queue. */
  readonly #queues = new Map<number, Semaphore>();
  readonly #brake = new Semaphore(1);
  readonly #rateLimit = new Semaphore(1);
  #attemptedAt = Number.NEGATIVE_INFINITY;
  #throttledAt = Number.NEGATIVE_INFINITY;

  constructor(context: SensorContext) {
    this.#context = context;
  }

  /**
   * Resolves to undefined if the Sensor is stopped first. `current` is a function because the trigger may be
   * edited meanwhile.
   */
  async fire(current: () => Trigger, events: EventsByDependency): Promise<TriggerResult | undefined> {
    const { signal, changed } = this.#context;
    for (let attempts = 1; ; attempts++) {
      const result = await this.#attempt(current, events);
      const { retry } = current();
      if (!result || (signal.aborted && "cause" in result)) return undefined;
      this.#log(current(), result, attempts);
      const isLast = "done" in result || result.isFinal || !retry || attempts >= retry.attempts;
      this.retrying = isLast ? undefined : result;
      if (isLast) return result;
      changed();
      await sleep(waitAfter(attempts, retry), signal);
    }
  }

  /**
   * Fires without the queue, if the trigger's type allows it and nothing holds it back. Otherwise returns
   * undefined.
   */
  fireSync(trigger: Trigger, events: EventsByDependency): TriggerResult | undefined {
    const { action, parameters, spacingMs } = trigger;
    // The first firing takes the queue, where it waits until the agent knows what is paused.
    const isFirst = this.#attemptedAt === Number.NEGATIVE_INFINITY;
    if (!action?.type.executeSync || parameters.length > 0 || spacingMs > 0 || isFirst) return undefined;
    if (action.type.blockParameters?.(action.spec).length) return undefined;
    if (this.#context.loops.waitMs(events) > 0 || this.#holdFor(sourcesOfEvents(this.#context, events)))
      return undefined;
    const result = new TriggerAttempt(this.#context, trigger, events, this.#throttle).runSync(action);
    if (result) this.#log(trigger, result, 1);
    return result;
  }

  async #attempt(current: () => Trigger, events: EventsByDependency): Promise<TriggerResult | undefined> {
    const { concurrency } = current().type;
    const queue = entryOf(this.#queues, concurrency, () => new Semaphore(concurrency));
    const run = (): Promise<FinishedAttempt | undefined> => this.#runWhenDue(current, events);
    // The firing ahead of this one may be what caused its events, so look for a loop only at the front of the queue.
    const first = await queue.run(async () => this.#context.loops.waitMs(events) || run());
    if (typeof first === "number") await this.#waitAtBrake(first);
    const finished = typeof first === "number" ? await queue.run(run) : first;
    return finished?.attempt.awaitLabels(finished.result);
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
    const involved = sourcesOfEvents(this.#context, events);
    for (;;) {
      await this.#rateLimit.run(() => this.#awaitDue(current, involved));
      const run = (): Promise<FinishedAttempt | undefined> => this.#run(current(), events);
      try {
        return await this.#withinLimit(current().type, run);
      } catch (error) {
        if (!(error instanceof WriteHeldError)) throw error;
        involved.push(error.target);
      }
    }
  }

  #withinLimit<Result>(type: Trigger["type"], run: () => Promise<Result>): Promise<Result> {
    const { requests, shares, sensor } = this.#context;
    if (type.usesApiServer) return requests.run(run);
    // A type that can run synchronously waits for nothing.
    return type.executeSync ? run() : shares.calls.run(sensor.namespace, run);
  }

  async #run(trigger: Trigger, events: EventsByDependency): Promise<FinishedAttempt | undefined> {
    const { shares, sensor, signal } = this.#context;
    await shares.mainThread.awaitTurn(sensor.namespace);
    if (signal.aborted) return undefined;
    const attempt = new TriggerAttempt(this.#context, trigger, events, this.#throttle);
    return { attempt, result: await attempt.run() };
  }

  async #awaitDue(current: () => Trigger, involved: readonly ObjectRef[]): Promise<void> {
    const { engine, signal, changed } = this.#context;
    await engine.control.loaded;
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

  #holdFor(involved: readonly ObjectRef[]): Hold | undefined {
    const { engine, sensor, account } = this.#context;
    const as = userOf(sensor.namespace, account());
    for (const target of involved) {
      const hold = engine.writer.holdFor({ target, cause: sensor, as });
      if (hold) return hold;
    }
    return undefined;
  }

  readonly #throttle = (intervalMs: number): boolean => {
    if (performance.now() - this.#throttledAt < intervalMs) return false;
    this.#throttledAt = performance.now();
    return true;
  };

  #log({ name: trigger, type }: Trigger, result: TriggerResult, attempt: number): void {
    const { engine, sensor, account } = this.#context;
    const object = refOf(sensor);
    engine.journal.happened.emit(
      { source: object },
      "done" in result
        ? { feature: "trigger", action: "fired", object, detail: `${trigger}: ${result.done}` }
        : { feature: "trigger", action: "failed", object, detail: trigger, reason: result.reason },
    );
    if (type.logsItself && "done" in result) return;
    const fields = { sensor: describeRef(sensor), trigger, as: userOf(sensor.namespace, account()), attempt };
    if ("done" in result) engine.log.info("trigger fired", { ...fields, result: result.done });
    else engine.log.warn("trigger failed", { ...fields, reason: result.reason, detail: result.cause });
  }
}
