import type { EventSourceSpec } from "../../../shared/features/trigger/spec/event-source";
import { type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import { compareStates } from "../../../shared/protocol/findings";
import type { Condition, Report } from "../../../shared/protocol/report";
import { listOf } from "../../../shared/util/text";
import type { Controller, ReconcileResult } from "../../engine/controller";
import type { Cache, View } from "../../engine/watch/cache";
import { userOf } from "../argo-objects/account-client";
import { type Admission, accountRef, errorsAt, type Rejection } from "../argo-objects/admission";
import type { ArgoObject } from "../argo-objects/argo-object";
import { createArgoController } from "../argo-objects/controller";
import { REPORT_DELAY_MS } from "../argo-objects/recent-events";
import { withStatus } from "../argo-objects/status";
import { EventSourceRunner, type EventSourceServices, type EventSourceState } from "./event-source-runner";
import { recordService } from "./webhook-service";

type EventSource = ArgoObject<EventSourceSpec>;

interface EventSourceReconcilerServices extends EventSourceServices {
  gate: Admission;
  dependsOn: readonly View[];
  awaitSensors(source: ObjectRef): Promise<void>;
}

/** Keeps one `RunningSource` for each EventSource that may run, and reports on all of them. */
export class EventSourceReconciler {
  readonly #cache: Cache<EventSource>;
  readonly #services: EventSourceReconcilerServices;
  readonly #controller: Controller;
  readonly #running = new Map<string, { source: EventSourceRunner; generation: number | undefined }>();
  /** The UIDs of those that Argo has been seen to have. It has told of the objects that exist. */
  readonly #inherited = new Set<string>();

  constructor(cache: Cache<EventSource>, services: EventSourceReconcilerServices) {
    const { engine, bus: router, ports: listeners } = services;
    this.#cache = cache;
    this.#services = services;
    this.#controller = createArgoController("event-source", cache, services, (object) =>
      this.#reconcile(object),
    );

    const byUser = cache.index(({ meta, spec }) => (spec ? [userOf(meta.namespace, spec.account)] : []));
    engine.watches.stateChanged.listen(({ target }) => {
      for (const { meta } of byUser.get(target.as ?? "")) this.#controller.enqueue(meta);
    });
    // Until its turn comes, Sensors must not take a new EventSource for a missing one.
    cache.changed.listen(
      ({ meta, before }) => before || router.setHealth(meta, { rejection: STARTING, events: [] }),
    );
    engine.ledger.replaced.listen(() => {
      for (const source of listeners.sourcesWithPorts) this.#controller.enqueue(source);
    });
    engine.stopping.addEventListener("abort", () => {
      for (const { source } of this.#running.values()) source.stop();
    });
  }

  async #reconcile(object: ObjectRef): Promise<ReconcileResult> {
    const { gate, bus: router, ports: listeners, createdServices: madeServices } = this.#services;
    const declared = this.#cache.get(object);
    if (!declared) {
      this.#stop(object);
      router.setHealth(object, undefined);
      if (!this.#cache.blindSpot(object.namespace)) {
        listeners.release(object, []);
        recordService(madeServices, object, undefined);
      }
      return { findings: [] };
    }
    const admission = gate.admit(declared);
    if ("condition" in admission) return this.#refuse(declared, admission);
    const state = await this.#run(declared, admission.spec);
    return state ? this.#report(declared, admission.spec, state) : { findings: [] };
  }

  /** Undefined if the agent has begun to stop. */
  async #run(
    { meta, generation }: EventSource,
    spec: EventSourceSpec,
  ): Promise<EventSourceState | undefined> {
    const { engine, ports: listeners, awaitSensors } = this.#services;
    const key = qualifiedName(meta);
    const before = this.#running.get(key);
    if (before?.source.uid !== meta.uid || before.source.account !== spec.account) this.#stop(meta);

    if (this.#running.get(key)?.generation !== generation) {
      await awaitSensors(meta);
      listeners.release(
        meta,
        spec.events.flatMap((event) => (event.type === "webhook" ? event.port : [])),
      );
    }
    if (engine.stopping.aborted) return undefined;
    const source =
      this.#running.get(key)?.source ??
      new EventSourceRunner(this.#services, meta, spec.account, () =>
        this.#controller.enqueue(meta, REPORT_DELAY_MS),
      );
    this.#running.set(key, { source, generation });
    return source.sync(spec, this.#inherited.delete(meta.uid));
  }

  #stop(object: ObjectRef): void {
    this.#running.get(qualifiedName(object))?.source.stop();
    this.#running.delete(qualifiedName(object));
  }

  #refuse(
    declared: EventSource,
    { condition, writesStatus: isOurs, requeueAfterMs }: Rejection,
  ): Promise<ReconcileResult> {
    const { engine, bus: router } = this.#services;
    const { meta, lints } = declared;
    this.#stop(meta);
    if (condition.reason === "OwnedByArgo") this.#inherited.add(meta.uid);
    router.setHealth(meta, { rejection: condition, events: [] });
    const errors = errorsAt(lints);
    const conditions = {
      Deployed: condition,
      SourcesProvided: errors ? { reason: "InvalidEventSource", message: errors } : undefined,
    };
    const details = lints.map(({ message }) => message).filter((message) => message !== condition.message);
    return withStatus(engine, declared, isOurs ? conditions : undefined, {
      findings: [{ ...condition, object: meta, details }],
      requeueAfterMs,
    });
  }

  #report(
    declared: EventSource,
    spec: EventSourceSpec,
    { listeners: parts, serviceProblem, recent }: EventSourceState,
  ): Promise<ReconcileResult> {
    const { engine, bus: router } = this.#services;
    const { meta, lints } = declared;
    router.setHealth(meta, {
      events: parts.flatMap(({ events, problem, watchers = [] }) =>
        events.map((name): [string, { problem?: Condition; watchers: string[] }] => [
          name,
          { problem, watchers },
        ]),
      ),
    });

    const worstFirst = (verdicts: (Condition | undefined)[]): Condition[] =>
      verdicts.filter((one) => one !== undefined).sort((a, b) => compareStates(a.state, b.state));
    const problems = worstFirst(parts.map(({ problem }) => problem));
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
    const doing = listOf([...new Set(parts.map((part) => part.activity))]);
    const running: Condition = {
      state: "in-sync",
      reason: "Running",
      summary: doing,
      message: `The EventSource is ${doing}, as the ServiceAccount ${spec.account}.`,
    };
    const [condition = running, ...others] = worstFirst([
      ...problems,
      paused,
      ...parts.map(({ warning: setback }) => setback),
      serviceProblem,
    ]);
    const report: Report = {
      ...condition,
      object: meta,
      details: [
        ...[...lints, ...others].map(({ message }) => message),
        ...parts.flatMap(({ details = [] }) => details),
        ...recent,
      ],
      related: [accountRef(meta.namespace, spec.account)],
      watchers: parts.flatMap(({ watchers = [] }) => watchers),
      actions: [meta.paused ? "resume" : "pause"],
    };
    // What passes by itself is left out of the status, so that a restart or a broken connection writes nothing.
    const isPassing = problems.some(
      ({ state, reason }) => state === "pending" || reason === "WatchFailing" || reason === "RequestFailed",
    );
    const conditions = isPassing ? undefined : { Deployed: problems[0], SourcesProvided: undefined };
    const retry =
      parts.some((part) => part.retry) ||
      (serviceProblem !== undefined && serviceProblem.reason !== "NoPodAddress");
    return withStatus(engine, declared, conditions, { findings: [report], retry });
  }
}

const STARTING: Condition = {
  state: "pending",
  reason: "Loading",
  summary: "starting",
  message: "It is starting.",
};
