import { Counter } from "prom-client";
import type { ConfigDependency } from "../../../shared/features/reload/model/dependency-index";
import { lastChangeOf, sourceRef } from "../../../shared/features/reload/model/source";
import type { Workload } from "../../../shared/features/reload/model/workload";
import { describeSource } from "../../../shared/features/reload/references";
import { describeRef } from "../../../shared/kube/objects";
import type { ReloadActivityReason, ReloadReason } from "../../../shared/protocol/reasons/reload";
import { FairPool } from "../../../shared/util/fair-pool";
import { listOf, messageOf } from "../../../shared/util/text";
import type { Engine } from "../../engine/engine";
import type { JournalEntry } from "../../engine/findings/journal";
import { post } from "../../notify/post";
import { type AlertSettings, alertFor, readAlertSettings } from "./alerts";

const WATCHED_RESOURCES = {
  ConfigMap: "configmaps",
  Secret: "secrets",
  SecretProviderClass: "secretproviderclasspodstatuses",
} as const;

const CONCURRENT_ALERTS = { workers: 4, perNamespace: 4 };
/** A namespace may have as many waiting as it leaves room for, so one alone gets half of these. */
const MAX_WAITING_ALERTS = 2000;

/** Records restarts, failures and skipped changes: in the log, in Events, in Reloader's metrics and in alerts. */
export class ReloadEventRecorder {
  readonly #engine: Engine;
  readonly #alerts: AlertSettings | undefined;
  readonly #executed: Counter<"success">;
  readonly #byNamespace: Counter<"success" | "namespace"> | undefined;
  readonly #alertPool = new FairPool(CONCURRENT_ALERTS);
  #waitingAlerts = 0;

  constructor(engine: Engine, env: NodeJS.ProcessEnv) {
    this.#engine = engine;
    this.#alerts = readAlertSettings(env);
    const metric = { name: "reloader_reload_executed_total", help: "Restarts.", registers: [engine.metrics] };
    this.#executed = new Counter({ ...metric, labelNames: ["success"] });
    for (const success of ["true", "false"]) this.#executed.inc({ success }, 0);
    if (env.METRICS_COUNT_BY_NAMESPACE === "enabled") {
      const name = `${metric.name}_by_namespace`;
      this.#byNamespace = new Counter({ ...metric, name, labelNames: ["success", "namespace"] });
    }
  }

  reloaded(workload: Workload, causes: readonly ConfigDependency[]): void {
    for (const cause of causes)
      this.#engine.journal.record(entryFor("reloaded", workload, cause, cause.decision));
    this.#record(
      workload,
      causes,
      true,
      `Began a restart, because ${listOf(causes.map(describeSource))} changed`,
    );
    if (causes[0]) void this.#alert(workload, causes[0]);
  }

  failed(workload: Workload, causes: readonly ConfigDependency[], message: string): void {
    this.#record(workload, causes, false, message);
  }

  skipped(
    workload: Workload,
    dependency: ConfigDependency,
    reason: ReloadReason | ReloadActivityReason,
  ): void {
    this.#engine.journal.recordSkipped(entryFor("not reloaded", workload, dependency, reason));
  }

  #record(
    { meta }: Workload,
    causes: readonly ConfigDependency[],
    succeeded: boolean,
    message: string,
  ): void {
    const success = String(succeeded);
    this.#executed.inc({ success });
    this.#byNamespace?.inc({ success, namespace: meta.namespace });
    this.#engine.events.record({
      object: meta,
      type: succeeded ? "Normal" : "Warning",
      reason: succeeded ? "Reloaded" : "ReloadFail",
      message,
      component: `reloader-${WATCHED_RESOURCES[causes[0]?.kind ?? "ConfigMap"]}`,
    });
  }

  /** An alert that fails is logged, and is not sent again. */
  async #alert({ meta }: Workload, cause: ConfigDependency): Promise<void> {
    if (!this.#alerts) return;
    const request = alertFor(cause, meta, this.#alerts);
    try {
      if (++this.#waitingAlerts + this.#alertPool.sizeOf(meta.namespace) > MAX_WAITING_ALERTS)
        throw new Error("too many alerts are waiting");
      await this.#alertPool.run(meta.namespace, () => post(request));
    } catch (error) {
      this.#engine.log.warn("alert not sent", { target: describeRef(meta), error: messageOf(error) });
    } finally {
      this.#waitingAlerts--;
    }
  }
}

function entryFor(
  action: string,
  { meta }: Workload,
  dependency: ConfigDependency,
  reason: ReloadReason | ReloadActivityReason,
): JournalEntry {
  const change = dependency.source && lastChangeOf(dependency.source);
  return {
    feature: "reload",
    action,
    source: sourceRef(dependency, meta.namespace),
    target: meta,
    keys: change?.keys,
    manager: change?.writer,
    reason: change ? reason : "Deleted",
  };
}
