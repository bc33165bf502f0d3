import type { Condition, Report } from "../../../shared/features/common/report";
import type { EventSourceSpec } from "../../../shared/features/trigger/spec/event-source";
import { type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import { compareStates } from "../../../shared/protocol/findings";
import { listOf } from "../../../shared/util/text";
import type { Controller, ReconcileResult } from "../../engine/controller";
import type { Cache, CacheStatus } from "../../engine/watch/cache";
import { userOf } from "../argo-objects/account-client";
import { type Admission, accountRef, errorsAt, type Rejection } from "../argo-objects/admission";
import type { ArgoObject } from "../argo-objects/argo-object";
import { createArgoController } from "../argo-objects/controller";
import { REPORT_DELAY_MS } from "../argo-objects/recent-events";
import { type WantedConditions, withStatus } from "../argo-objects/status";
import { EventSourceRunner, type EventSourceServices, type EventSourceState } from "./event-source-runner";
import { recordService } from "./webhook-service";

type EventSource = ArgoObject<EventSourceSpec>;

interface EventSourceReconcilerServices extends EventSourceServices {
  admission: Admission;
  dependsOn: readonly CacheStatus[];
  awaitSensors(source: ObjectRef): Promise<void>;
}

/** Starts and stops an `EventSourceRunner` for each EventSource, and reports the EventSource's finding and status. */
export class EventSourceReconciler {
  readonly #cache: Cache<EventSource>;
  readonly #services: EventSourceReconcilerServices;
  readonly #controller: Controller;
  readonly #runners = new Map<string, { runner: EventSourceRunner; generation: number | undefined }>();
  /** The UIDs of the EventSources that Argo Events was running. It has already emitted the objects that exist. */
  readonly #seenWithArgo = new Set<string>();

  constructor(cache: Cache<EventSource>, services: EventSourceReconcilerServices) {
    const { engine, bus, ports, states } = services;
    this.#cache = cache;
    this.#services = services;
    this.#controller = createArgoController("event-source", cache, services, (object) =>
      this.#reconcile(object),
    );

    const byUser = cache.index(({ meta, spec }) => (spec ? [userOf(meta.namespace, spec.account)] : []));
    engine.watches.stateChanged.listen(({ target }) => {
      for (const { meta } of byUser.get(target.as ?? "")) this.#controller.enqueue(meta);
    });
    // Without this, Sensors would report a new EventSource as missing until it has been reconciled.
    cache.changed.listen(
      ({ meta, before }) => before || bus.setHealth(meta, { rejection: STARTING, events: [] }),
    );
    engine.ledger.replaced.listen(() => {
      for (const source of [...ports.sourcesWithPorts, ...states.sources]) this.#controller.enqueue(source);
    });
    engine.stopping.addEventListener("abort", () => {
      for (const { runner } of this.#runners.values()) runner.stop();
    });
  }

  async #reconcile(object: ObjectRef): Promise<ReconcileResult> {
    const { admission, bus, ports, states, createdServices } = this.#services;
    const source = this.#cache.get(object);
    if (!source) {
      const runner = this.#runners.get(qualifiedName(object))?.runner;
      this.#stop(object);
      bus.setHealth(object, undefined);
      if (!this.#cache.whyUnreadable(object.namespace)) {
        ports.release(object, []);
        states.release(object, []);
        recordService(createdServices, object, undefined);
        await runner?.finish();
      }
      return { findings: [] };
    }
    const decision = admission.admit(source);
    if ("condition" in decision) return this.#reject(source, decision);
    const state = await this.#run(source, decision.spec);
    return state ? this.#report(source, decision.spec, state) : { findings: [] };
  }

  /** Resolves to undefined if the agent is shutting down. */
  async #run(
    { meta, generation }: EventSource,
    spec: EventSourceSpec,
  ): Promise<EventSourceState | undefined> {
    const { engine, ports, states, awaitSensors } = this.#services;
    const key = qualifiedName(meta);
    const before = this.#runners.get(key);
    if (before?.runner.uid !== meta.uid || before.runner.account !== spec.account) this.#stop(meta);

    if (this.#runners.get(key)?.generation !== generation) {
      await awaitSensors(meta);
      ports.release(
        meta,
        spec.events.flatMap((event) => event.port ?? []),
      );
    }
    if (engine.stopping.aborted) return undefined;
    const runner =
      this.#runners.get(key)?.runner ??
      new EventSourceRunner(this.#services, meta, spec.account, () =>
        this.#controller.enqueue(meta, REPORT_DELAY_MS),
      );
    this.#runners.set(key, { runner, generation });
    const state = await runner.sync(spec, this.#seenWithArgo.delete(meta.uid));
    // A listener may store its state as it stops, so this comes after.
    if (runner !== before?.runner || generation !== before.generation)
      states.release(
        meta,
        spec.events.map(({ name }) => name),
      );
    return state;
  }

  #stop(object: ObjectRef): void {
    this.#runners.get(qualifiedName(object))?.runner.stop();
    this.#runners.delete(qualifiedName(object));
  }

  #reject(
    source: EventSource,
    { condition, writesStatus, requeueAfterMs }: Rejection,
  ): Promise<ReconcileResult> {
    const { engine, bus, states } = this.#services;
    const { meta, lints } = source;
    this.#stop(meta);
    if (condition.reason === "OwnedByArgo") {
      this.#seenWithArgo.add(meta.uid);
      // Argo emits the changes from now on, so they must not be emitted again after a hand-over.
      states.release(meta, []);
    }
    bus.setHealth(meta, { rejection: condition, events: [] });
    const errors = errorsAt(lints);
    const conditions: WantedConditions = {
      Deployed: condition,
      SourcesProvided: errors ? { reason: "InvalidEventSource", message: errors } : undefined,
    };
    const details = lints.map(({ message }) => message).filter((message) => message !== condition.message);
    return withStatus(engine, source, writesStatus ? conditions : undefined, {
      findings: [{ ...condition, object: meta, details }],
      requeueAfterMs,
    });
  }

  #report(
    source: EventSource,
    spec: EventSourceSpec,
    { listeners, serviceProblem, faults, recent }: EventSourceState,
  ): Promise<ReconcileResult> {
    const { engine, bus } = this.#services;
    const { meta, lints } = source;
    bus.setHealth(meta, {
      events: listeners.flatMap(({ events, problem, watchers = [] }) =>
        events.map((name): [string, { problem?: Condition; watchers: string[] }] => [
          name,
          { problem, watchers },
        ]),
      ),
    });

    const worstFirst = (conditions: (Condition | undefined)[]): Condition[] =>
      conditions.filter((one) => one !== undefined).sort((a, b) => compareStates(a.state, b.state));
    const problems = worstFirst(listeners.map(({ problem }) => problem));
    const hold = engine.writer.holdFor({ target: meta, cause: meta });
    const paused: Condition | undefined =
      hold?.reason === "Paused"
        ? {
            state: "blocked",
            reason: "Paused",
            summary: "paused",
            message: `The firings on its events wait, because ${hold.because}.`,
          }
        : undefined;
    const activity = listOf([...new Set(listeners.map((listener) => listener.activity))]);
    const running: Condition = {
      state: "in-sync",
      reason: "Running",
      summary: activity,
      message: `The EventSource is ${activity}, as the ServiceAccount ${spec.account}.`,
    };
    const [condition = running, ...others] = worstFirst([
      ...problems,
      paused,
      ...faults,
      ...listeners.map(({ warning }) => warning),
      serviceProblem,
    ]);
    const report: Report = {
      ...condition,
      object: meta,
      details: [
        ...[...lints, ...others].map(({ message }) => message),
        ...listeners.flatMap(({ details = [] }) => details),
        ...recent,
      ],
      related: [accountRef(meta.namespace, spec.account)],
      watchers: listeners.flatMap(({ watchers = [] }) => watchers),
      actions: [meta.paused ? "resume" : "pause"],
    };
    // A transient problem is left out of the status, so that a restart or a broken connection writes nothing.
    const isTransient = problems.some(
      ({ state, reason }) => state === "pending" || TRANSIENT_REASONS.includes(reason),
    );
    const conditions = isTransient ? undefined : { Deployed: problems[0], SourcesProvided: undefined };
    const retry =
      listeners.some((listener) => listener.retry) ||
      (serviceProblem !== undefined && serviceProblem.reason !== "NoPodAddress");
    return withStatus(engine, source, conditions, { findings: [report], retry });
  }
}

const TRANSIENT_REASONS = ["WatchFailing", "RequestFailed", "BrokerUnreachable"];

const STARTING: Condition = {
  state: "pending",
  reason: "Loading",
  summary: "starting",
  message: "It is starting.",
};
