import { rfc3339 } from "../../../shared/features/trigger/events/event";
import { EVENT_SOURCE } from "../../../shared/features/trigger/spec/common";
import type { SensorSpec } from "../../../shared/features/trigger/spec/sensor";
import { type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import { count } from "../../../shared/util/text";
import type { Controller, ReconcileResult } from "../../engine/controller";
import type { Cache, Index, View } from "../../engine/watch/cache";
import { type Admission, accountRef, errorsAt, type Rejection } from "../argo-objects/admission";
import type { ArgoObject } from "../argo-objects/argo-object";
import { createArgoController } from "../argo-objects/controller";
import { REPORT_DELAY_MS } from "../argo-objects/recent-events";
import { type WantedConditions, withStatus } from "../argo-objects/status";
import type { SensorServices } from "./context";
import { dropOrphans, type EventSection, EventStore, SavedEvents, sensorOfKey } from "./event-store";
import { checkHosts, checkKinds, checkScripts, needsLedger } from "./preflight";
import { describeSensor, sourceProblem } from "./report";
import { SensorRunner } from "./sensor-runner";

type Sensor = ArgoObject<SensorSpec>;
type SensorReconcilerServices = SensorServices & { gate: Admission; dependsOn: readonly View[] };

/** Discovery lags behind a new CRD, so for a while after one it is asked often. */
const EAGER_FOR_MS = 10_000;
const EAGER_POLL_MS = 1000;
const SLOW_POLL_MS = 60_000;

/** Keeps one `RunningSensor` for each Sensor that may run, and reports on all of them. */
export class SensorReconciler {
  readonly #cache: Cache<Sensor>;
  readonly #services: SensorReconcilerServices;
  readonly #controller: Controller;
  readonly #section: EventSection;
  readonly #bySource: Index<Sensor>;
  readonly #running = new Map<string, { sensor: SensorRunner; generation: number | undefined }>();
  /** What each Sensor has lost by being stopped. It outlasts the `RunningSensor`. */
  readonly #losses = new Map<string, { uid: string; events: number; at: number }>();
  #kindsChangedAt = Number.NEGATIVE_INFINITY;

  constructor(cache: Cache<Sensor>, services: SensorReconcilerServices) {
    const { engine, bus: router } = services;
    this.#cache = cache;
    this.#services = services;
    this.#section = engine.ledger.section("events", SavedEvents);
    this.#controller = createArgoController("sensor", cache, services, (object) => this.#reconcile(object));
    this.#bySource = cache.index((sensor) => sourcesOf(sensor).map(qualifiedName));

    router.healthChanged.listen((source) => {
      for (const { meta } of this.#bySource.get(source)) this.#controller.enqueue(meta);
    });
    engine.kindsChanged.listen(() => {
      this.#kindsChangedAt = performance.now();
      this.#controller.enqueueAll();
    });
    // A Sensor may have been deleted while the agent was down.
    engine.ledger.replaced.listen(() => {
      for (const key of this.#section.keys()) this.#controller.enqueue(sensorOfKey(key));
    });
    engine.stopping.addEventListener("abort", () => {
      for (const { sensor } of this.#running.values()) sensor.stop();
    });
  }

  /** A source waits for this before it starts, so that its first events find the Sensors listening. */
  async awaitDependentsOf(source: ObjectRef): Promise<void> {
    await Promise.all(
      [...this.#bySource.get(qualifiedName(source))].map(({ meta }) => this.#controller.drain(meta)),
    );
  }

  async #reconcile(object: ObjectRef): Promise<ReconcileResult> {
    const declared = this.#cache.get(object);
    const uid = declared?.meta.uid;
    if (this.#running.get(qualifiedName(object))?.sensor.uid !== uid) this.#stop(object);
    if (!this.#running.has(qualifiedName(object)) && !this.#cache.blindSpot(object.namespace))
      dropOrphans(this.#section, object, uid);
    if (this.#losses.get(qualifiedName(object))?.uid !== uid) this.#losses.delete(qualifiedName(object));
    if (!declared) return { findings: [] };

    const admission = this.#services.gate.admit(declared);
    if ("condition" in admission) return this.#refuse(declared, admission);
    const running = await this.#run(declared, admission.spec);
    if (running instanceof SensorRunner) return this.#report(declared, admission.spec, running);
    const requeueAfterMs = running.reason === "ScriptsUnavailable" ? SLOW_POLL_MS : undefined;
    return this.#refuse(declared, { condition: running, writesStatus: true, requeueAfterMs });
  }

  async #run({ meta, generation }: Sensor, spec: SensorSpec): Promise<SensorRunner | Condition> {
    const current = this.#running.get(qualifiedName(meta));
    if (current && current.generation === generation) return current.sensor;

    const saved = new EventStore(this.#section, meta);
    const [obstacle] = spec.triggers.filter(needsLedger).flatMap(({ name }) => saved.obstacle(name) ?? []);
    const problem = obstacle ?? (await checkScripts(spec, this.#services.workers.quick));
    if (problem) return problem;

    current?.sensor.update(spec);
    const sensor =
      current?.sensor ??
      new SensorRunner(this.#services, meta, spec, saved, {
        changed: () => this.#controller.enqueue(meta, REPORT_DELAY_MS),
        lost: () => this.#noteLoss(meta),
      });
    this.#running.set(qualifiedName(meta), { sensor, generation });
    if (this.#services.engine.stopping.aborted) sensor.stop();
    return sensor;
  }

  #stop(object: ObjectRef): void {
    this.#running.get(qualifiedName(object))?.sensor.stop();
    this.#running.delete(qualifiedName(object));
  }

  #noteLoss(meta: Sensor["meta"]): void {
    const events = (this.#losses.get(qualifiedName(meta))?.events ?? 0) + 1;
    this.#losses.set(qualifiedName(meta), { uid: meta.uid, events, at: Date.now() });
  }

  #describeLoss(sensor: ObjectRef): string[] {
    const loss = this.#losses.get(qualifiedName(sensor));
    return loss
      ? [`${rfc3339(loss.at)} dropped ${count(loss.events, "waiting event")}, because the Sensor was stopped`]
      : [];
  }

  #refuse(
    declared: Sensor,
    { condition, writesStatus: isOurs, requeueAfterMs }: Rejection,
  ): Promise<ReconcileResult> {
    const { meta, lints } = declared;
    this.#stop(meta);
    const conditions = conditionsFor(
      condition.reason === "InvalidScript" ? condition.message : errorsAt(lints, "dependencies"),
      errorsAt(lints, "triggers"),
      condition,
    );
    const details = lints.map(({ message }) => message).filter((message) => message !== condition.message);
    const outcome = {
      findings: [
        {
          ...condition,
          object: meta,
          related: relatedTo(declared),
          details: [...details, ...this.#describeLoss(meta)],
        },
      ],
      requeueAfterMs,
    };
    return withStatus(this.#services.engine, declared, isOurs ? conditions : undefined, outcome);
  }

  async #report(declared: Sensor, spec: SensorSpec, running: SensorRunner): Promise<ReconcileResult> {
    const { engine, bus: router, guard } = this.#services;
    const { meta, lints } = declared;
    const unknownKinds = await checkKinds(engine, spec, running.state.triggers);
    const unrunnable = [...unknownKinds, ...checkHosts(guard, spec)];
    const sources = spec.dependencies.map((dependency) => ({
      dependency,
      health: router.healthOf({ namespace: meta.namespace, name: dependency.source }),
    }));
    const hold = engine.writer.holdFor({ target: meta, cause: meta });
    const paused: Condition[] =
      hold?.reason === "Paused"
        ? [
            {
              state: "blocked",
              reason: "Paused",
              summary: "paused",
              message: `Firings wait, because ${hold.because}.`,
            },
          ]
        : [];

    const { state } = running;
    const problems = [
      ...unrunnable,
      ...paused,
      ...sources.flatMap(({ dependency, health }) => sourceProblem(dependency, health) ?? []),
    ];
    const { details, ...condition } = describeSensor(state, problems);
    const isEager = performance.now() - this.#kindsChangedAt < EAGER_FOR_MS;
    const requeueAfterMs = Math.min(
      ...state.triggers.map(({ resetsAt }) => resetsAt - Date.now()),
      ...unknownKinds.map(() => (isEager ? EAGER_POLL_MS : SLOW_POLL_MS)),
    );
    const report = {
      ...condition,
      object: meta,
      details: [...lints.map(({ message }) => message), ...details, ...this.#describeLoss(meta)],
      related: relatedTo(declared),
      watchers: sources.flatMap(
        ({ dependency, health }) =>
          health?.events.find(([name]) => name === dependency.event)?.[1].watchers ?? [],
      ),
      actions: [meta.paused ? ("resume" as const) : ("pause" as const)],
    };
    const conditions = conditionsFor(
      undefined,
      unrunnable.map(({ message }) => message).join(" "),
      undefined,
    );
    return withStatus(engine, declared, conditions, {
      findings: [report],
      requeueAfterMs: Number.isFinite(requeueAfterMs) ? requeueAfterMs : undefined,
    });
  }
}

function conditionsFor(
  dependencies: string | undefined,
  triggers: string | undefined,
  refusal: Condition | undefined,
): WantedConditions {
  return {
    DependenciesProvided: dependencies ? { reason: "InvalidDependencies", message: dependencies } : undefined,
    Deployed: refusal,
    TriggersProvided: triggers ? { reason: "InvalidTriggers", message: triggers } : undefined,
  };
}

function sourcesOf({ meta, spec }: Sensor): ObjectRef[] {
  const names = new Set(spec?.dependencies.map(({ source }) => source));
  return [...names].map((name) => ({ ...EVENT_SOURCE, namespace: meta.namespace, name }));
}

function relatedTo(sensor: Sensor): ObjectRef[] {
  return sensor.spec ? [...sourcesOf(sensor), accountRef(sensor.meta.namespace, sensor.spec.account)] : [];
}
