import { createHash } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { EventsByDependency, TriggerEvent } from "../../../shared/features/trigger/events/event";
import { mentions, namesIn, outstanding } from "../../../shared/features/trigger/language/condition";
import { senderRetries } from "../../../shared/features/trigger/source-types";
import type { Dependency } from "../../../shared/features/trigger/spec/dependency";
import type { Trigger } from "../../../shared/features/trigger/spec/sensor";
import { Semaphore } from "../../../shared/util/semaphore";
import { count } from "../../../shared/util/text";
import type { Delivery } from "../event-bus/delivery";
import { type SensorContext, sourcesOfEvents } from "./context";
import { areTooLargeToSave, HELD } from "./event-store";
import { QueueLimit } from "./queue-limit";
import type { FiringRecord, TriggerState } from "./report";
import { TriggerAttempt, type TriggerResult } from "./trigger-attempt";
import { TriggerExecutor } from "./trigger-executor";

/** Holds one trigger's events until its condition is met, and then fires it. */
export class TriggerRunner {
  readonly #context: SensorContext;
  readonly #stopped = new AbortController();
  readonly #executor: TriggerExecutor;
  readonly #deadLetterExecutor: TriggerExecutor;
  readonly #queueLimit: QueueLimit;
  readonly #heldLimit: QueueLimit;
  readonly #atLeastOnceQueue = new Semaphore(1);
  /** The firings that have not ended, oldest first. Each keeps its description until the trigger is edited. */
  readonly #firings = new Set<{ events: EventsByDependency; described?: [Trigger, string] }>();
  #trigger: Trigger;
  #fingerprint: string;
  #held: EventsByDependency = new Map();
  #releaseHeld = new Map<TriggerEvent, () => void>();
  #last: FiringRecord | undefined;
  #unsaved: string | undefined;
  #lastId = 0;

  constructor(context: SensorContext, trigger: Trigger, dependencies: readonly Dependency[]) {
    // Every waiting firing listens to the signal, and Node warns from the eleventh listener on.
    setMaxListeners(0, this.#stopped.signal);
    this.#context = { ...context, signal: this.#stopped.signal };
    this.#executor = new TriggerExecutor(this.#context);
    this.#deadLetterExecutor = new TriggerExecutor(this.#context);
    this.#queueLimit = new QueueLimit(context.sensor.namespace, context.shares.events);
    this.#heldLimit = new QueueLimit(context.sensor.namespace, context.shares.events);
    this.#trigger = trigger;
    this.#fingerprint = fingerprintOf(trigger, dependencies);
  }

  get state(): TriggerState {
    const held = this.#expire();
    const executors = [this.#executor, this.#deadLetterExecutor];
    return {
      name: this.#trigger.name,
      waitingFor: outstanding(this.#trigger.condition, (name) => held.has(name)) ?? this.#trigger.condition,
      held: [...held.keys()],
      resetsAt: Math.min(...[...held.values()].map((event) => this.#expiryOf(event))),
      queued: this.#queueLimit.size,
      overflow: this.#queueLimit.overflow ?? this.#heldLimit.overflow,
      pausedBecause: executors.find(({ pausedBecause }) => pausedBecause)?.pausedBecause,
      braked: executors.some(({ braked }) => braked > 0),
      retrying: this.#executor.retrying,
      unsaved: this.#unsaved,
      last: this.#last,
    };
  }

  /** What the firings that have not ended will do. Each entry completes "Undrift will". */
  async describeFirings(maxDescribed: number): Promise<string[]> {
    const { shares, sensor } = this.#context;
    const trigger = this.#trigger;
    const firings = [...this.#firings];
    const lines: string[] = [];
    for (const firing of firings.slice(0, maxDescribed)) {
      if (firing.described?.[0] !== trigger) {
        await shares.mainThread.awaitTurn(sensor.namespace);
        const attempt = new TriggerAttempt(this.#context, trigger, firing.events, () => false);
        firing.described = [trigger, await attempt.describe()];
      }
      lines.push(firing.described[1]);
    }
    const rest = firings.length - lines.length;
    return rest > 0 ? [...lines, `fire the trigger ${trigger.name} ${count(rest, "more time")}`] : lines;
  }

  /** Applies an edit. Firings that are waiting stay in the queue, and use the new template. */
  update(trigger: Trigger, dependencies: readonly Dependency[]): void {
    const fingerprint = fingerprintOf(trigger, dependencies);
    if (fingerprint !== this.#fingerprint) this.#setHeld(new Map());
    // The edit may have fixed the last failure, so stop reporting it.
    if (this.#last && "cause" in this.#last.result) this.#last = undefined;
    this.#trigger = trigger;
    this.#fingerprint = fingerprint;
  }

  /** Resumes from a record that an earlier run stored in the ledger. */
  restore(recordId: string, events: EventsByDependency, fingerprint: string | undefined): void {
    if (recordId !== HELD) void this.#run(events, recordId, this.#queueLimit.reserve([...events.values()]));
    else if (fingerprint === this.#fingerprint) this.#keepHeld(events);
    else this.#setHeld(new Map());
  }

  /** Holds the event or fires on it, and records the outcome in `delivery`. Calls must not overlap. */
  async offer(dependency: string, event: TriggerEvent, delivery: Delivery): Promise<void> {
    const { name, condition, atLeastOnce } = this.#trigger;
    const receiver = `${this.#context.sensor.uid}/${dependency}/${name}`;
    if (!mentions(condition, dependency) || delivery.acceptedBy.has(receiver)) return;
    const events = new Map(this.#expire()).set(dependency, event);
    // If the sender cannot be asked to try again, it is better to run the event unsaved than to lose it.
    const mustSave = atLeastOnce && senderRetries(event);
    const isAccepted = outstanding(condition, (name) => events.has(name))
      ? await this.#hold(events, mustSave)
      : this.#fireSync(events) || (await this.#start(events, mustSave));
    if (isAccepted) delivery.acceptedBy.add(receiver);
    else delivery.reject(atLeastOnce, mustSave && areTooLargeToSave(events, this.#fingerprint));
  }

  /** Stored events stay in the ledger, unless the trigger has been removed from the Sensor (`gone`). */
  stop(gone = false): void {
    this.#stopped.abort(gone ? "gone" : undefined);
    if (gone) this.#setHeld(new Map());
    else this.#keepHeld(new Map());
  }

  async #hold(events: EventsByDependency, mustSave: boolean): Promise<boolean> {
    const before = this.#held;
    if (!this.#keepHeld(events)) {
      this.#context.metrics.events.inc({ result: "dropped" });
      return false;
    }
    this.#unsaved = await this.#context.store.save(this.#trigger.name, HELD, events, this.#fingerprint);
    if (!this.#unsaved) return true;
    if (!mustSave) void this.#context.store.drop(this.#trigger.name, HELD);
    else if (this.#held === events) this.#setHeld(before);
    return !mustSave;
  }

  /** Skips the queue if it is empty and the firing does not touch the ledger. Returns whether the trigger fired. */
  #fireSync(events: EventsByDependency): boolean {
    const isFree =
      !this.#trigger.atLeastOnce &&
      this.#held.size === 0 &&
      this.#queueLimit.size === 0 &&
      !this.#queueLimit.overflow;
    const result = isFree ? this.#executor.fireSync(this.#trigger, events) : undefined;
    if (result) this.#record(result, events);
    return result !== undefined;
  }

  async #start(events: EventsByDependency, mustSave: boolean): Promise<boolean> {
    const { store, metrics } = this.#context;
    const { name, atLeastOnce } = this.#trigger;
    const release = this.#queueLimit.reserve([...events.values()]);
    if (!release) {
      metrics.firings.inc({ result: "dropped" });
      return false;
    }
    this.#lastId = Math.max(this.#lastId + 1, Date.now() * 1000);
    const recordId = String(this.#lastId);
    this.#unsaved = atLeastOnce ? await store.save(name, recordId, events) : undefined;
    if (this.#unsaved && mustSave) {
      release();
      return false;
    }
    // Held events leave the ledger before the firing starts, so that a crash cannot use them twice.
    this.#keepHeld(new Map());
    await store.drop(name, HELD);
    void this.#run(events, recordId, release);
    return true;
  }

  async #run(events: EventsByDependency, recordId: string, release: (() => void) | undefined): Promise<void> {
    const fire = (): Promise<boolean> => this.#fire(events);
    const firing = { events };
    this.#firings.add(firing);
    const hasEnded = await (this.#trigger.atLeastOnce ? this.#atLeastOnceQueue.run(fire) : fire());
    this.#firings.delete(firing);
    const { store, metrics, lost, changed } = this.#context;
    const { name } = this.#trigger;
    const isGone = this.#stopped.signal.reason === "gone";
    if (hasEnded || isGone) void store.drop(name, recordId);
    if (!hasEnded && !store.has(name, recordId)) {
      metrics.firings.inc({ result: "dropped" });
      if (!isGone) lost();
    }
    release?.();
    changed();
  }

  /** Resolves to false if the runner was stopped before the firing ended. */
  async #fire(events: EventsByDependency): Promise<boolean> {
    const result = await this.#executor.fire(() => this.#trigger, events);
    if (!result) return false;
    const firing = this.#record(result, events);
    const { deadLetter } = this.#trigger;
    if ("done" in result || result.isFinal || !deadLetter) return true;

    const outcome = await this.#deadLetterExecutor.fire(() => this.#trigger.deadLetter ?? deadLetter, events);
    firing.deadLetter = outcome && { name: deadLetter.name, result: outcome };
    return outcome !== undefined;
  }

  #record(result: TriggerResult, events: EventsByDependency): FiringRecord {
    const { engine, sensor, metrics } = this.#context;
    const before = this.#last?.result;
    metrics.firings.inc({ result: "done" in result ? "succeeded" : "failed" });
    // A trigger that fails on every event must not flood the namespace with Events.
    if ("cause" in result && !(before && "cause" in before && before.reason === result.reason)) {
      const message = `Trigger ${this.#trigger.name} failed: ${result.cause}.`;
      engine.events.record({ object: sensor, type: "Warning", reason: result.reason, message });
    }
    this.#last = { at: Date.now(), sources: sourcesOfEvents(this.#context, events), result };
    return this.#last;
  }

  /**
   * Drops the held events that a `conditionsReset` has passed, and returns the rest. It runs on each use, so
   * no timer is needed.
   */
  #expire(): EventsByDependency {
    if (this.#held.size === 0) return this.#held;
    const unexpired = [...this.#held].filter(([, event]) => this.#expiryOf(event) > Date.now());
    if (unexpired.length < this.#held.size) this.#setHeld(new Map(unexpired));
    return this.#held;
  }

  #expiryOf({ context }: TriggerEvent): number {
    return Math.min(...this.#trigger.resets.map((next) => next(Date.parse(context.time))));
  }

  /** Changes the held events in memory. Returns false, and changes nothing, if a new one finds no room. */
  #keepHeld(held: EventsByDependency): boolean {
    const events = this.#stopped.signal.aborted ? [] : [...held.values()];
    const releases = new Map<TriggerEvent, () => void>();
    for (const event of new Set(events)) {
      const release = this.#releaseHeld.get(event) ?? this.#heldLimit.reserve([event]);
      if (release) releases.set(event, release);
    }
    const fits = events.every((event) => releases.has(event));
    const [kept, dropped] = fits ? [releases, this.#releaseHeld] : [this.#releaseHeld, releases];
    for (const [event, release] of dropped) if (!kept.has(event)) release();
    this.#releaseHeld = kept;
    if (fits) this.#held = held;
    return fits;
  }

  #setHeld(held: EventsByDependency): void {
    const { store } = this.#context;
    this.#keepHeld(held);
    void (held.size > 0
      ? store.save(this.#trigger.name, HELD, held, this.#fingerprint)
      : store.drop(this.#trigger.name, HELD));
  }
}

function fingerprintOf({ condition }: Trigger, dependencies: readonly Dependency[]): string {
  const specs = namesIn(condition).map(
    (name) => dependencies.find((dependency) => dependency.name === name)?.raw,
  );
  return createHash("sha256")
    .update(JSON.stringify([condition, specs]))
    .digest("base64url")
    .slice(0, 22);
}
