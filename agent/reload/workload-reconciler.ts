import { SOURCE_KINDS } from "../../shared/features/reload/annotations";
import { formatMarker } from "../../shared/features/reload/model/marker";
import { recordKey } from "../../shared/features/reload/model/record";
import { sourceRef } from "../../shared/features/reload/model/source";
import {
  type ReloadTargetKind,
  type Workload,
  workloadProjector,
} from "../../shared/features/reload/model/workload";
import { exemptionOf } from "../../shared/features/reload/report/idle";
import { type ObjectRef, qualifiedName } from "../../shared/kube/objects";
import { WORKLOAD_API_VERSIONS, type WorkloadKind } from "../../shared/kube/workloads";
import type { Condition } from "../../shared/protocol/report";
import type { Controller, ReconcileResult } from "../engine/controller";
import type { Cache, Change, View } from "../engine/watch/cache";
import type { EvictableKind } from "../replace/requests";
import { followOldPods, seemsReloaded } from "./old-pods";
import type { Restarters } from "./restart/restarter";
import type { ReloadServices } from "./services";
import { Visit } from "./visit";
import { WorkloadState } from "./workload-state";

const NOTHING: ReconcileResult = { findings: [] };

/** Keeps the workloads of one kind on their current config. */
export class WorkloadReconciler {
  readonly workloads: Cache<Workload>;
  readonly controller: Controller;
  readonly #kind: ReloadTargetKind;
  readonly #restarters: Restarters;
  readonly #services: ReloadServices;
  readonly #memories = new Map<string, WorkloadState>();

  constructor(
    served: WorkloadKind | EvictableKind,
    restarters: Restarters,
    services: ReloadServices,
    alsoDependsOn: readonly View[] = [],
  ) {
    const { engine, settings, sources, namespaces: scope } = services;
    const { type, podSpecOf }: EvictableKind =
      typeof served === "string"
        ? { type: { apiVersion: WORKLOAD_API_VERSIONS[served], kind: served } }
        : served;
    const kind = typeof served === "string" ? served : "Owner";
    this.#kind = kind;
    this.#restarters = restarters;
    this.#services = services;

    const project = workloadProjector(settings);
    this.workloads = engine.watches.cache({
      type,
      project: (object, meta) =>
        project(
          kind,
          podSpecOf ? { ...object, spec: { template: { spec: podSpecOf(object) } } } : object,
          meta,
        ),
    });
    this.controller = engine.controller({
      name: `reload-${type.kind.toLowerCase()}`,
      feature: "reload",
      dependsOn: [this.workloads, ...sources.views, ...scope.views, ...alsoDependsOn],
      reconcile: (object) => this.#reconcile(object),
    });
    this.workloads.changed.listen((change) => this.#onWorkload(change));

    const enqueueIn = (namespace?: string): void => {
      for (const { meta } of this.workloads.values()) {
        if ((namespace ?? meta.namespace) === meta.namespace) this.controller.enqueue(meta);
      }
    };
    scope.changed.listen(enqueueIn);
    // A workload that only `--auto-reload-all` brings in may have no finding to be run again by.
    engine.ledger.replaced.listen(() => enqueueIn());
  }

  sourceChanged(workload: ObjectRef): void {
    this.#memories.get(qualifiedName(workload))?.sawSourceChange(this.#liveEpoch(workload), Date.now());
    this.controller.enqueue(workload);
  }

  #onWorkload({ meta, before, after, origin }: Change<Workload>): void {
    const { dependencyIndex } = this.#services;
    if (after) dependencyIndex.track(after);
    else dependencyIndex.forget(meta);
    this.controller.enqueue(meta);
    if (!after) return;

    const memory = this.#memoryOf(after);
    if (before && after.marker && after.marker.count !== before.marker?.count) {
      memory.restartedByOther ||= formatMarker(after.marker) !== memory.ownMarker;
    }
    // A CronJob's new template starts no pod, and neither does an operator's new spec.
    const rolls =
      before?.meta.uid === meta.uid &&
      before.templateHash !== after.templateHash &&
      !["CronJob", "Owner"].includes(this.#kind);
    if (rolls && origin === "event")
      memory.sawNewTemplate(after.templateHash, dependencyIndex.of(after), this.workloads.epoch, Date.now());
    // Reloader restarts an Argo Rollout in place with no stamp, and so does a person. We do it with a marker.
    else if (
      origin === "event" &&
      before &&
      before.restartAt !== after.restartAt &&
      before.marker?.count === after.marker?.count
    )
      memory.sawRestart(
        Date.parse(after.restartAt ?? ""),
        dependencyIndex.of(after),
        this.workloads.epoch,
        Date.now(),
      );
    if (after.progress.state === "complete") memory.sawComplete(after.templateHash);
  }

  #memoryOf({ meta }: Workload): WorkloadState {
    const known = this.#memories.get(qualifiedName(meta));
    // A Job that we create again is the same workload, and its restarts must go on being braked.
    const memory =
      known && (known.uid === meta.uid || this.#kind === "Job") ? known : new WorkloadState(meta.uid);
    this.#memories.set(qualifiedName(meta), memory);
    return memory;
  }

  #liveEpoch(workload: ObjectRef): number | undefined {
    const isLive = this.#services.engine.watches
      .covering(workload)
      .every(({ health }) => health.state === "live");
    return isLive ? this.workloads.epoch : undefined;
  }

  async #reconcile(object: ObjectRef): Promise<ReconcileResult> {
    let next: Visit | ReconcileResult | undefined;
    try {
      next = await this.#prepare(object);
    } finally {
      if (!(next instanceof Visit)) this.#services.limiter.release(object);
    }
    return next instanceof Visit ? next.run() : next;
  }

  /** Gives an outcome if the workload cannot be visited. */
  async #prepare(object: ObjectRef): Promise<Visit | ReconcileResult> {
    const { engine, records, namespaces: scope, settings } = this.#services;
    if (this.workloads.blindSpot(object.namespace)) return NOTHING;
    const obstacle = records.obstacle(recordKey(object)) ?? scope.blindSpot();
    if (obstacle) return this.workloads.get(object) ? { findings: [{ object, ...obstacle }] } : NOTHING;
    const recovery = await this.#restarters.recover?.(object);
    if (recovery) return recovery;

    const workload = this.workloads.get(object);
    const exemption = workload && exemptionOf(workload, settings, scope.excludes(object.namespace));
    if (!workload || exemption) {
      this.#forget(object);
      return workload?.annotated && exemption ? { findings: [{ object, ...exemption }] } : NOTHING;
    }
    const blindSpot = this.#sourceBlindSpot(workload);
    if (blindSpot) return { findings: [{ object, ...blindSpot }] };

    const oldPods = seemsReloaded(workload, records.get(recordKey(object)))
      ? await followOldPods(engine, workload)
      : undefined;
    if (this.workloads.get(object) !== workload) return this.#prepare(object);

    const memory = this.#memoryOf(workload);
    if (memory.restartedByOther) return this.#catchUp(workload, memory);
    memory.sawSources(this.#liveEpoch(object), Date.now());
    return new Visit(workload, this.#restarters.for(workload), memory, this.#services, oldPods);
  }

  /** Planning from our own view could restart the workload again, on the older version. */
  async #catchUp(workload: Workload, memory: WorkloadState): Promise<Visit | ReconcileResult> {
    const { engine, dependencyIndex } = this.#services;
    const { meta } = workload;
    const sources = dependencyIndex.of(workload).map((dependency) => sourceRef(dependency, meta.namespace));
    await Promise.all(sources.map((source) => engine.watches.reread(source, meta)));
    // A restart that was seen meanwhile may be for a version later than these reads.
    memory.restartedByOther = this.workloads.get(meta)?.marker?.count !== workload.marker?.count;
    return this.#prepare(meta);
  }

  #sourceBlindSpot({ meta, references, rules }: Workload): Condition | undefined {
    return SOURCE_KINDS.filter(
      (kind) => rules[kind].patterns.length > 0 || references.some((reference) => reference.kind === kind),
    ).flatMap((kind) => this.#services.sources.blindSpot(kind, meta.namespace) ?? [])[0];
  }

  #forget(workload: ObjectRef): void {
    const { records, limiter: fleet, requests } = this.#services;
    records.set(recordKey(workload), undefined);
    requests.withdraw(workload);
    fleet.withdraw(workload);
    fleet.report(workload, "idle");
    this.#memories.delete(qualifiedName(workload));
  }
}
