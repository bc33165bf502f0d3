import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { ReloadInput, ReloadPlan, ReloadStatus } from "../../shared/features/reload/plan/plan";
import type { Requeue } from "../engine/write/write-result";
import type { ReloadEventRecorder } from "./notify/event-recorder";
import { explainNotRestarted, type NotRestarted } from "./restart/restarter";
import type { WorkloadState } from "./workload-state";

/** Tells the recorder of each restart, failure and skipped change: once, and only when it has happened. */
export class RestartOutcomes {
  readonly #recorder: ReloadEventRecorder;

  constructor(recorder: ReloadEventRecorder) {
    this.#recorder = recorder;
  }

  /** For what a plan has found out. */
  planned(input: ReloadInput, { status: { record }, skipped }: ReloadPlan, state: WorkloadState): void {
    for (const { dependency, reason } of skipped) this.#recorder.skipped(input.workload, dependency, reason);
    // The marker shows that a write which seemed to fail has reached the cluster after all.
    if (state.failure && state.failure.count <= record.count) this.restarted(input, record, state);
    const { last } = input.stored ?? {};
    if (last?.deferred && record.restarted?.at === last.at) this.#announce(input, last.causes);
  }

  restarted(input: ReloadInput, { last }: WorkloadRecord, state: WorkloadState): void {
    state.failure = undefined;
    state.debouncer.restarted(Date.now());
    if (last && !last.deferred) this.#announce(input, last.causes);
  }

  notRestarted(
    { workload }: ReloadInput,
    { due, record }: ReloadStatus,
    result: NotRestarted,
    state: WorkloadState,
  ): Requeue {
    const requeue = explainNotRestarted(result, due);
    const { reason, message } = requeue.condition;
    // A conflict passes by itself. Any other failure gets one Event, however often it is tried again.
    if (
      result.outcome === "failed" &&
      requeue.condition.state !== "pending" &&
      state.failure?.reason !== reason
    ) {
      state.failure = { count: record.count + 1, reason };
      this.#recorder.failed(workload, due, message);
    }
    return requeue;
  }

  #announce({ workload, dependencies }: ReloadInput, keys: readonly string[]): void {
    const causes = dependencies.filter(({ key }) => keys.includes(key));
    this.#recorder.reloaded(workload, causes);
  }
}
