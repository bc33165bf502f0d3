import type { ReplacementPlan } from "../../shared/features/common/replace/plan";
import { isSameKind } from "../../shared/features/rollout/built-in";
import { type OwnerKind, type PodOwner, unsupported } from "../../shared/features/rollout/model/owner";
import type { ObservedOwner } from "../../shared/features/rollout/plan/assess";
import { isStillAllowed } from "../../shared/features/rollout/plan/gates";
import { reportCondition, reportOnOwner } from "../../shared/features/rollout/report/owner-report";
import { type ObjectRef, refKey } from "../../shared/kube/objects";
import type { Condition, Report } from "../../shared/protocol/report";
import type { ReconcileResult } from "../engine/controller";
import type { Engine } from "../engine/engine";
import { LedgerConflictError } from "../engine/ledger/section";
import { LedgerFullError } from "../engine/ledger/shard";
import type { Cache } from "../engine/watch/cache";
import { explainUnwritten } from "../engine/write/write-result";
import type { Evictor } from "../replace/eviction";
import type { ReplacementRequests } from "../replace/requests";
import type { RolloutEventRecorder } from "./event-recorder";
import type { OwnerRecords } from "./owner-records";
import { OwnerRollout, type RolloutPorts, type RolloutResult, type RolloutTimings } from "./owner-rollout";
import { PodInformers } from "./pod-informers";

export interface RolloutServices {
  engine: Engine;
  records: OwnerRecords;
  requests: ReplacementRequests;
  evictor: Evictor;
  recorder: RolloutEventRecorder;
  pacing: RolloutTimings;
}

interface OwnerState {
  uid: string;
  rollout: OwnerRollout;
  /** The phase of which the last Event told. */
  recordedStage?: string;
}

const ROLLS_ITSELF = unsupported(
  "rolls its own spec; replaces pods for reloads only",
  "Kubernetes rolls this workload when its spec changes, so Undrift evicts its pods only for a reload that cannot change the template.",
);

/** Looks after the owners of one kind. */
export class OwnerReconciler {
  readonly #kind: OwnerKind;
  readonly #services: RolloutServices;
  readonly #owners: Cache<PodOwner>;
  readonly #pods: PodInformers;
  readonly #runs = new Map<string, OwnerState>();

  constructor(kind: OwnerKind, services: RolloutServices) {
    this.#kind = kind;
    this.#services = services;
    this.#owners = services.engine.watches.cache({ type: kind.type, project: kind.read });
    this.#pods = new PodInformers(services.engine, kind);
  }

  connect(): void {
    const { engine, records, requests } = this.#services;
    const { type } = this.#kind;
    const controller = engine.controller({
      name: `rollout ${type.apiVersion}/${type.kind}`,
      feature: "rollout",
      dependsOn: [this.#owners],
      reconcile: (ref) => this.#reconcile(ref),
    });
    const byUid = this.#owners.index(({ uid }) => [uid]);
    this.#owners.changed.listen(({ meta, after }) => {
      // Following at once makes the agent wait for the first list of pods before it says that it is ready.
      if (after && !after.unsupported && !after.onRequestOnly) this.#pods.follow(after.ref);
      controller.enqueue(meta);
    });
    this.#pods.changed.listen((uid) => {
      for (const { ref } of byUid.get(uid)) controller.enqueue(ref);
    });
    for (const source of [this.#pods.sightChanged, records.found, requests.asked]) {
      source.listen((ref) => isSameKind(ref, type) && controller.enqueue(ref));
    }
    requests.serve(this.#kind);
  }

  async #reconcile(ref: ObjectRef): Promise<ReconcileResult> {
    const { records } = this.#services;
    const owner = this.#owners.get(ref);
    if (owner || !this.#owners.blindSpot(ref.namespace)) records.forget(ref, owner?.uid);
    if (!owner || owner.unsupported) {
      this.#rest(ref);
      if (owner && !owner.settings.optedIn) records.forget(ref);
      return owner?.unsupported ? this.#stopAt(owner, owner.unsupported) : { findings: [] };
    }

    const obstacle = records.obstacle(owner);
    if (obstacle) return this.#stopAt(owner, obstacle);
    if (owner.onRequestOnly && !this.#hasWork(owner)) {
      this.#rest(ref);
      if (!owner.settings.optedIn) records.forget(ref);
      return this.#stopAt(owner, ROLLS_ITSELF, true);
    }
    const seen = this.#pods.observe(owner);
    if (!("pods" in seen)) return this.#stopAt(owner, seen);
    return this.#advance(seen).catch((error: unknown) => {
      if (!(error instanceof LedgerConflictError || error instanceof LedgerFullError)) throw error;
      const message = `Undrift evicts no pod before it has stored the step, and ${error.message}.`;
      const condition = {
        state: "blocked",
        reason: "LedgerUnavailable",
        summary: "ledger unavailable",
        message,
      } as const;
      return { ...this.#stopAt(owner, condition), retry: true };
    });
  }

  async #advance(seen: ObservedOwner): Promise<ReconcileResult> {
    const { records, requests } = this.#services;
    const { owner } = seen;
    const run = this.#runOf(owner);
    const stored = records.get(owner);
    const request = owner.settings.optedIn ? requests.requestFor(owner.ref) : undefined;
    const result = await run.rollout.advance({ ...seen, request }, stored, this.#portsFor(seen));
    const report = {
      ...reportOnOwner(this.#kind, owner, result),
      watchers: this.#pods.watcherIds(owner.ref),
    };

    const { plan } = result;
    // After a restart, the phase that a stored roll is found in has been announced before.
    run.recordedStage ??= plan && stored?.roll.revision === result.revision ? stageOf(plan) : "current";
    if (plan && stageOf(plan) !== run.recordedStage && plan.wait?.reason !== "CacheBehind") {
      run.recordedStage = stageOf(plan);
      this.#services.recorder.entered(owner, plan, report);
    }
    this.#answer(owner, result, report);
    const wakeAt = owner.onRequestOnly && !this.#hasWork(owner) ? 0 : (plan?.wakeAt ?? Infinity);
    return {
      findings: [report],
      requeueAfterMs: wakeAt < Infinity ? Math.max(1, wakeAt - Date.now()) : undefined,
    };
  }

  #portsFor(seen: ObservedOwner): RolloutPorts {
    const { owner } = seen;
    const { engine, records, evictor, recorder } = this.#services;
    return {
      now: Date.now,
      save: (record) => records.save(owner, record),
      commit: (record) => records.commit(owner, record),
      reread: () => this.#pods.reread(owner.ref),
      holdFor: (pod) => {
        const hold = engine.writer.holdFor({ target: pod, cause: owner.ref });
        return hold && explainUnwritten({ outcome: "held", ...hold }, `evict ${pod.name}`).condition;
      },
      evict: async (pod) => {
        const result = await evictor.evict(pod, owner.ref, () => this.#isStillAs(seen));
        if (result.outcome === "written") recorder.evicted(owner, pod);
        return result;
      },
    };
  }

  /** Storing the step and waiting for the writer can take long, and the gates may close meanwhile. */
  #isStillAs(seen: ObservedOwner): boolean {
    const owner = this.#owners.get(seen.owner.ref);
    const latest = owner && this.#pods.observe(owner);
    return latest !== undefined && "pods" in latest && isStillAllowed(seen, latest, Date.now());
  }

  /** Whether a request is new or unfinished. */
  #hasWork(owner: PodOwner): boolean {
    if (!owner.settings.optedIn) return false;
    const asked = this.#services.requests.requestFor(owner.ref);
    const { request, roll } = this.#services.records.get(owner) ?? {};
    return Boolean(
      (asked && asked.token !== request?.token) || request?.pods.length || roll?.step || roll?.halt,
    );
  }

  #answer(owner: PodOwner, { record: { request, roll } }: RolloutResult, condition: Report): void {
    const { state, reason, summary, message } = condition;
    const done = request?.pods.length === 0 && !roll.step;
    this.#services.requests.report(owner.ref, {
      token: request?.token,
      done,
      condition: { state, reason, summary, message },
    });
  }

  /** Reports on an owner whose pods are not looked at, also to whoever has asked for them to be replaced. */
  #stopAt(owner: PodOwner, condition: Condition, done = false): ReconcileResult {
    const { requests } = this.#services;
    const token = owner.settings.optedIn ? requests.requestFor(owner.ref)?.token : undefined;
    requests.report(owner.ref, { token, done, condition });
    return {
      findings: [{ ...reportCondition(owner, condition), watchers: this.#pods.watcherIds(owner.ref) }],
    };
  }

  #runOf({ ref, uid }: PodOwner): OwnerState {
    const known = this.#runs.get(refKey(ref));
    const run =
      known?.uid === uid ? known : { uid, rollout: new OwnerRollout(this.#kind, this.#services.pacing) };
    this.#runs.set(refKey(ref), run);
    return run;
  }

  #rest(ref: ObjectRef): void {
    this.#pods.release(ref);
    this.#runs.delete(refKey(ref));
  }
}

function stageOf({ phase, roll }: ReplacementPlan): string {
  return phase === "halted" ? `halted ${roll.halt?.reason}` : phase;
}
