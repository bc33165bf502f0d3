import { createHash } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { EventsByDependency, TriggerEvent } from "../../../shared/features/trigger/events/event";
import { mentions, namesIn, outstanding } from "../../../shared/features/trigger/language/condition";
import type { Dependency } from "../../../shared/features/trigger/spec/dependency";
import type { Trigger } from "../../../shared/features/trigger/spec/sensor";
import { Semaphore } from "../../../shared/util/semaphore";
import type { Delivery } from "../event-bus/delivery";
import type { SensorContext } from "./context";
import { HELD } from "./event-store";
import { QueueLimit } from "./queue-limit";
import type { FiringRecord, TriggerState } from "./report";
import type { TriggerResult } from "./trigger-attempt";
import { TriggerExecutor } from "./trigger-executor";

/** Holds one trigger's events until its condition is met, and then fires it. */
export class TriggerRunner {
  readonly #context: SensorContext;
  readonly #stopped = new AbortController();
  readonly #lane: TriggerExecutor;
  readonly #deadLetterLane: TriggerExecutor;
  readonly #backlog = new QueueLimit();
  readonly #oneAtATime = new Semaphore(1);
  #trigger: Trigger;
  #fingerprint: string;
  #held: EventsByDependency = new Map();
  #last: FiringRecord | undefined;
  #unsaved: string | undefined;
  #lastId = 0;

  constructor(context: SensorContext, trigger: Trigger, dependencies: readonly Dependency[]) {
    // Each firing that waits listens to it.
    setMaxListeners(0, this.#stopped.signal);
    this.#context = { ...context, signal: this.#stopped.signal };
    this.#lane = new TriggerExecutor(this.#context);
    this.#deadLetterLane = new TriggerExecutor(this.#context);
    this.#trigger = trigger;
    this.#fingerprint = fingerprintOf(trigger, dependencies);
  }

  get state(): TriggerState {
    const held = this.#expire();
    const lanes = [this.#lane, this.#deadLetterLane];
    return {
      name: this.#trigger.name,
      waitingFor: outstanding(this.#trigger.condition, (name) => held.has(name)) ?? this.#trigger.condition,
      held: [...held.keys()],
      resetsAt: Math.min(...[...held.values()].map((event) => this.#expiryOf(event))),
      queued: this.#backlog.size,
      dropped: this.#backlog.dropped,
      pausedBecause: lanes.find(({ pausedBecause }) => pausedBecause)?.pausedBecause,
      braked: lanes.some(({ braked }) => braked > 0),
      retrying: this.#lane.retrying,
      unsaved: this.#unsaved,
      last: this.#last,
    };
  }

  /** Firings that wait go on, with the new template. */
  update(trigger: Trigger, dependencies: readonly Dependency[]): void {
    const fingerprint = fingerprintOf(trigger, dependencies);
    if (fingerprint !== this.#fingerprint) this.#keep(new Map());
    // A failure says nothing about a trigger that has been edited since.
    if (this.#last && "cause" in this.#last.result) this.#last = undefined;
    this.#trigger = trigger;
    this.#fingerprint = fingerprint;
  }

  /** Takes back what an earlier run saved. */
  restore(slot: string, events: EventsByDependency, fingerprint: string | undefined): void {
    if (slot !== HELD) void this.#run(events, slot, this.#backlog.reserve(events.values()));
    else if (fingerprint === this.#fingerprint) this.#held = events;
    else this.#keep(new Map());
  }

  /** Calls must not overlap. */
  async offer(dependency: string, event: TriggerEvent, delivery: Delivery): Promise<void> {
    const { name, condition, atLeastOnce } = this.#trigger;
    const taker = `${this.#context.sensor.uid}/${dependency}/${name}`;
    if (!mentions(condition, dependency) || delivery.acceptedBy.has(taker)) return;
    const events = new Map(this.#expire()).set(dependency, event);
    // Only a webhook's sender can be asked to try again. Any other event is better run unsaved than lost.
    const mustSave = atLeastOnce && event.context.type === "webhook";
    const isTaken = outstanding(condition, (name) => events.has(name))
      ? await this.#hold(events, mustSave)
      : this.#fireAtOnce(events) || (await this.#start(events, mustSave));
    if (isTaken) delivery.acceptedBy.add(taker);
    else delivery.reject(atLeastOnce);
  }

  /** What is saved stays, unless the trigger itself is `gone`. */
  stop(gone = false): void {
    this.#stopped.abort(gone ? "gone" : undefined);
    if (gone) this.#keep(new Map());
  }

  async #hold(events: EventsByDependency, mustSave: boolean): Promise<boolean> {
    const before = this.#held;
    this.#held = events;
    this.#unsaved = await this.#context.store.save(this.#trigger.name, HELD, events, this.#fingerprint);
    if (!this.#unsaved) return true;
    if (!mustSave) void this.#context.store.drop(this.#trigger.name, HELD);
    else if (this.#held === events) this.#keep(before);
    return !mustSave;
  }

  /** Only a firing that has nothing to save, to forget or to queue behind can be. */
  #fireAtOnce(events: EventsByDependency): boolean {
    const isFree =
      !this.#trigger.atLeastOnce &&
      this.#held.size === 0 &&
      this.#backlog.size === 0 &&
      this.#backlog.dropped === 0;
    const result = isFree ? this.#lane.fireAtOnce(this.#trigger, events) : undefined;
    if (result) this.#note(result);
    return result !== undefined;
  }

  async #start(events: EventsByDependency, mustSave: boolean): Promise<boolean> {
    const { store: saved, metrics } = this.#context;
    const { name, atLeastOnce } = this.#trigger;
    const release = this.#backlog.reserve(events.values());
    if (!release) {
      metrics.firings.inc({ result: "dropped" });
      return false;
    }
    this.#lastId = Math.max(this.#lastId + 1, Date.now() * 1000);
    const slot = String(this.#lastId);
    this.#unsaved = atLeastOnce ? await saved.save(name, slot, events) : undefined;
    if (this.#unsaved && mustSave) {
      release();
      return false;
    }
    // Held events leave the ledger before the firing starts, so that a crash cannot use them twice.
    this.#held = new Map();
    await saved.drop(name, HELD);
    void this.#run(events, slot, release);
    return true;
  }

  async #run(events: EventsByDependency, slot: string, release: (() => void) | undefined): Promise<void> {
    const fire = (): Promise<boolean> => this.#fire(events);
    const hasEnded = await (this.#trigger.atLeastOnce ? this.#oneAtATime.run(fire) : fire());
    const { store: saved, metrics, lost, changed } = this.#context;
    const { name } = this.#trigger;
    const isGone = this.#stopped.signal.reason === "gone";
    if (hasEnded || isGone) void saved.drop(name, slot);
    if (!hasEnded && !saved.has(name, slot)) {
      metrics.firings.inc({ result: "dropped" });
      if (!isGone) lost();
    }
    release?.();
    changed();
  }

  /** Resolves to false if it was stopped before it ended. */
  async #fire(events: EventsByDependency): Promise<boolean> {
    const result = await this.#lane.fire(() => this.#trigger, events);
    if (!result) return false;
    const firing = this.#note(result);
    const { deadLetter } = this.#trigger;
    if ("done" in result || !deadLetter) return true;

    const outcome = await this.#deadLetterLane.fire(() => this.#trigger.deadLetter ?? deadLetter, events);
    firing.deadLetter = outcome && { name: deadLetter.name, result: outcome };
    return outcome !== undefined;
  }

  #note(result: TriggerResult): FiringRecord {
    const { engine, sensor, metrics } = this.#context;
    const before = this.#last?.result;
    metrics.firings.inc({ result: "done" in result ? "succeeded" : "failed" });
    // A trigger that fails on every event must not flood the namespace with Events.
    if ("cause" in result && !(before && "cause" in before && before.reason === result.reason)) {
      const message = `Trigger ${this.#trigger.name} failed: ${result.cause}.`;
      engine.events.record({ object: sensor, type: "Warning", reason: result.reason, message });
    }
    this.#last = { at: Date.now(), result };
    return this.#last;
  }

  /** A reset needs no timer: an event is good until the first reset after it. */
  #expire(): EventsByDependency {
    if (this.#held.size === 0) return this.#held;
    const fresh = [...this.#held].filter(([, event]) => this.#expiryOf(event) > Date.now());
    if (fresh.length < this.#held.size) this.#keep(new Map(fresh));
    return this.#held;
  }

  #expiryOf({ context }: TriggerEvent): number {
    return Math.min(...this.#trigger.resets.map((next) => next(Date.parse(context.time))));
  }

  #keep(held: EventsByDependency): void {
    const { store: saved } = this.#context;
    this.#held = held;
    void (held.size > 0
      ? saved.save(this.#trigger.name, HELD, held, this.#fingerprint)
      : saved.drop(this.#trigger.name, HELD));
  }
}

function fingerprintOf({ condition }: Trigger, dependencies: readonly Dependency[]): string {
  const written = namesIn(condition).map(
    (name) => dependencies.find((dependency) => dependency.name === name)?.raw,
  );
  return createHash("sha256")
    .update(JSON.stringify([condition, written]))
    .digest("base64url")
    .slice(0, 22);
}
