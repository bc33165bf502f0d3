import type { ConfigDependency } from "../../shared/features/reload/model/dependency-index";
import { formatMarker } from "../../shared/features/reload/model/marker";
import type { WorkloadProgress } from "../../shared/features/reload/model/progress";
import { parseSourceKeys, recordKey, type WorkloadRecord } from "../../shared/features/reload/model/record";
import { stampsFor } from "../../shared/features/reload/model/stamps";
import type { Workload } from "../../shared/features/reload/model/workload";
import { followHandover, handOver, handsOver, needsOptIn } from "../../shared/features/reload/plan/eviction";
import {
  afterRestart,
  changeOf,
  describeContents,
  type RecordUpdate,
  type ReloadInput,
  updateRecord,
} from "../../shared/features/reload/plan/update-record";
import {
  awaitingRepair,
  debouncing,
  flapping,
  gated,
  ledgerFull,
  restartFor,
  settingsWait,
  storingBaseline,
} from "../../shared/features/reload/plan/waits";
import { reportOn } from "../../shared/features/reload/report/workload-report";
import { ApiError } from "../../shared/kube/errors";
import { formatDuration } from "../../shared/util/duration";
import type { ReconcileResult } from "../engine/controller";
import { LedgerConflictError } from "../engine/ledger/section";
import { LedgerFullError } from "../engine/ledger/shard";
import {
  explainUnwritten,
  type Requeue,
  type Unwritten,
  type WriteResult,
} from "../engine/write/write-result";
import { oldPodsPollMs } from "./old-pods";
import type { Restarter } from "./restart/restarter";
import type { ReloadServices } from "./services";
import type { WorkloadState } from "./workload-state";

/** At start, the rollouts that are under way must be counted before any other may begin. */
const LOADING_POLL_MS = 100;

const BEGUN: WorkloadProgress = { state: "rolling", detail: "", deadline: true };

/** One look at one workload: it plans, stores the record, restarts the workload if it may, and reports. */
export class Visit {
  readonly #workload: Workload;
  readonly #restarter: Restarter;
  readonly #memory: WorkloadState;
  readonly #services: ReloadServices;
  readonly #key: string;
  readonly #stored: WorkloadRecord | undefined;
  readonly #input: ReloadInput;
  readonly #oldPods: WorkloadProgress | undefined;

  /** `oldPods` overrules a status that is complete. */
  constructor(
    workload: Workload,
    restarter: Restarter,
    memory: WorkloadState,
    services: ReloadServices,
    oldPods: WorkloadProgress | undefined,
  ) {
    const { records, settings, engine } = services;
    this.#workload = workload;
    this.#restarter = restarter;
    this.#memory = memory;
    this.#services = services;
    this.#oldPods = oldPods;
    this.#key = recordKey(workload.meta);
    this.#stored = records.get(this.#key);

    const dependencies = services.dependencyIndex.of(
      workload,
      parseSourceKeys(Object.keys(this.#stored?.sources ?? {})),
    );
    this.#input = {
      workload,
      settings,
      dependencies,
      digest: engine.ledger.digest(`${this.#key} ${describeContents(dependencies)}`),
      marker: restarter.marker ? restarter.marker(workload) : workload.marker,
      progress:
        followHandover(workload, this.#stored, services.requests) ??
        restarter.progress?.(workload) ??
        oldPods ??
        workload.progress,
      stampsTemplate: restarter.stampsTemplate && !this.#handsOver,
      ownRollout: memory.takeOwnRollout(),
      now: Date.now(),
    };
  }

  async run(): Promise<ReconcileResult> {
    try {
      const plan = this.#plan();
      const setback = this.#waitOf(plan);
      if (setback || plan.due.length === 0) return this.#report(plan.record, setback);
      const result = await this.#restart(plan.record, plan.due);
      return "condition" in result ? this.#report(plan.record, result) : this.#reportBegun(result);
    } catch (error) {
      if (!(error instanceof LedgerFullError)) throw error;
      const { meta: object, origin } = this.#workload;
      this.#services.limiter.release(object);
      return { findings: [{ object, origin, ...ledgerFull(error) }], retry: true };
    }
  }

  /** Stores and logs all that needs no restart. */
  #plan(): RecordUpdate {
    const { records, recorder: announcer, requests } = this.#services;
    const declined = this.#restarter.declines?.(this.#workload);
    const plan = updateRecord(this.#stored, this.#input);
    const [excused, due] = declined ? [plan.due, []] : [[], plan.due];
    let record = afterRestart(plan.record, excused, this.#input);
    // The opt-in may come only after a stamp has been undone.
    if (record.last?.phase === "undone" && this.#handsOver) {
      record = handOver(record, `${record.count}.${record.last.at}`);
      this.#input.progress = followHandover(this.#workload, record, requests) ?? BEGUN;
    }
    records.set(this.#key, record);

    for (const { dependency, reason } of plan.skipped) announcer.skipped(this.#workload, dependency, reason);
    for (const dependency of excused) announcer.skipped(this.#workload, dependency, declined?.reason ?? "");
    // A write that seemed to fail has reached the cluster after all.
    if (this.#memory.failure && this.#memory.failure.count <= record.count) {
      this.#noteRestart(this.#input.dependencies.filter(({ key }) => record.last?.causes.includes(key)));
    }
    this.#memory.debouncer.observe(due, this.#input.now);
    return { ...plan, record, due };
  }

  /** With nothing to wait for, a workload that is due counts as rolling from here on. */
  #waitOf(plan: RecordUpdate): Requeue | undefined {
    const { limiter: fleet, settings } = this.#services;
    const { meta } = this.#workload;
    const own = this.#ownWait(plan);
    if (own || plan.due.length === 0) {
      fleet.withdraw(meta);
      return own;
    }
    const changes = plan.due.map((dependency) => changeOf(dependency, meta.namespace));
    const gate = fleet.admit(meta, changes, this.#input.now);
    return gate && gated(gate, plan.due, settings);
  }

  /** The next visit sees the workload as the write left it. */
  #reportBegun(record: WorkloadRecord): ReconcileResult {
    this.#input.progress = BEGUN;
    return { ...this.#report(record), requeueAfterMs: 0 };
  }

  #report(record: WorkloadRecord, setback?: Requeue): ReconcileResult {
    const { dependencyIndex, settings } = this.#services;
    const { progress, stallsInMs } = this.#judgeProgress(record);
    this.#tellFleet(record, progress);

    const facts = {
      ...this.#input,
      settings,
      record,
      progress,
      matchers: dependencyIndex.matchersOf(this.#workload),
    };
    const findings = reportOn(facts, setback?.condition ?? this.#restarter.declines?.(this.#workload));
    if (setback?.retry) return { findings, retry: true, requeueAfterMs: setback.requeueAfterMs };
    const pollMs = this.#oldPods && oldPodsPollMs(record, this.#input.now);
    const delays = [setback?.requeueAfterMs, stallsInMs, pollMs].filter((ms) => ms !== undefined);
    return { findings, requeueAfterMs: delays.length > 0 ? Math.min(...delays) : undefined };
  }

  get #handsOver(): boolean {
    return handsOver(this.#workload, this.#services.requests);
  }

  /** A StatefulSet or a DaemonSet never says that it has stalled, so the agent keeps the time. */
  #judgeProgress({ last }: WorkloadRecord): { progress: WorkloadProgress; stallsInMs?: number } {
    const { progress, now } = this.#input;
    const { stallAfterMs } = this.#services.settings;
    const idleMs = this.#memory.idleMs(last?.phase === "rolling" ? progress : undefined, now);
    if (idleMs === undefined || progress.state !== "rolling") return { progress };
    if (idleMs < stallAfterMs) return { progress, stallsInMs: stallAfterMs - idleMs };
    return {
      progress: {
        state: "stalled",
        cause: `no progress for ${formatDuration(stallAfterMs)}: ${progress.detail}`,
      },
    };
  }

  #tellFleet({ last }: WorkloadRecord, { state }: WorkloadProgress): void {
    const underWay = last?.phase === "rolling";
    const standing =
      state === "stalled" ? { stalledOn: last?.changes ?? [] } : state === "rolling" ? state : "idle";
    this.#services.limiter.report(this.#workload.meta, underWay ? standing : "idle");
  }

  /** What keeps this workload from restarting, whatever the others do. */
  #ownWait({ due, awaitingRepair: mirrors }: RecordUpdate): Requeue | undefined {
    const { engine, settings } = this.#services;
    const { meta } = this.#workload;
    const { now } = this.#input;
    const awaitedMs = this.#memory.awaitedRepairMs(mirrors.length > 0, now);
    if (mirrors.length > 0) return awaitingRepair(mirrors, due, awaitedMs);
    if (due.length === 0) return this.#baselineWait();
    if (this.#workload.kind === "Owner" && !this.#handsOver) return { condition: needsOptIn(due) };

    const hold = engine.writer.holdFor({ target: meta, cause: meta });
    if (hold) return explainUnwritten({ outcome: "held", ...hold }, restartFor(due));
    const bySettings = settingsWait(this.#workload, due, now);
    if (bySettings) return bySettings;
    const delay = this.#memory.debouncer.delay(due, settings.debounceMs, now);
    if (delay.ms > 0) return delay.flapping ? flapping(delay.flapping, delay.ms) : debouncing(due, delay.ms);
    return engine.loaded ? undefined : debouncing(due, LOADING_POLL_MS);
  }

  /** A crash before a new baseline is stored would lose a change. At start, `/readyz` says as much. */
  #baselineWait(): Requeue | undefined {
    const { engine, records } = this.#services;
    const isNew = this.#stored?.uid !== this.#workload.meta.uid;
    this.#memory.baselinePending =
      (this.#memory.baselinePending || (isNew && engine.loaded)) && !records.isStored(this.#key);
    return this.#memory.baselinePending ? storingBaseline() : undefined;
  }

  async #restart(
    record: WorkloadRecord,
    causes: readonly ConfigDependency[],
  ): Promise<WorkloadRecord | Requeue> {
    const { records, settings } = this.#services;
    const [workload, count] = [this.#workload, record.count + 1];
    const marker = formatMarker({ count, digest: this.#input.digest });
    const stamps = stampsFor({ workload, causes, strategy: settings.strategy, marker, now: Date.now() });

    this.#memory.ownMarker = marker;
    const result: WriteResult = this.#handsOver
      ? { outcome: "written", object: undefined }
      : await this.#write(record, () => this.#restarter.restart({ workload, marker, stamps }));
    if (result.outcome !== "written") return this.#noteSetback(result, causes, count);

    this.#noteRestart(causes);
    // A Job lives on under another UID.
    const uid = result.object?.kind === workload.kind ? result.object.metadata.uid : record.uid;
    const restarted = { ...afterRestart(record, causes, this.#input, { count, stamps }), uid };
    const next = this.#handsOver ? handOver(restarted, marker) : restarted;
    // No write to the workload will wake it, so the request goes out here.
    followHandover(workload, next, this.#services.requests);
    records.set(this.#key, next);
    return next;
  }

  #noteRestart(causes: readonly ConfigDependency[]): void {
    this.#memory.failure = undefined;
    this.#memory.debouncer.restarted(Date.now());
    this.#services.recorder.reloaded(this.#workload, causes);
  }

  #noteSetback(result: Unwritten, causes: readonly ConfigDependency[], count: number): Requeue {
    const setback = explainUnwritten(result, restartFor(causes));
    const { state, reason, message } = setback.condition;
    // A conflict passes by itself, and a failure is announced once, however often it is tried again.
    if (result.outcome === "failed" && state !== "pending" && this.#memory.failure?.reason !== reason) {
      this.#memory.failure = { count, reason };
      this.#services.recorder.failed(this.#workload, causes, message);
    }
    return setback;
  }

  /** A marker means something only beside the record that it follows, so that must be stored first. */
  async #write(record: WorkloadRecord, restart: () => Promise<WriteResult>): Promise<WriteResult> {
    const { records } = this.#services;
    try {
      if (!records.isStored(this.#key)) await records.commit(this.#key, record);
      return await restart();
    } catch (error) {
      const isConflict = error instanceof LedgerConflictError;
      return { outcome: "failed", error: isConflict ? new ApiError(409, { message: error.message }) : error };
    }
  }
}
