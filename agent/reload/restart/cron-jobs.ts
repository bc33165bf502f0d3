import { createHash } from "node:crypto";
import { RELOADED } from "../../../shared/features/reload/annotations";
import { type Marker, parseMarker } from "../../../shared/features/reload/model/marker";
import { fieldsAt, templateOf, withStamps } from "../../../shared/features/reload/model/template";
import {
  controllerOf,
  hasFinished,
  STAMP_MANAGER,
  type Workload,
} from "../../../shared/features/reload/model/workload";
import { hasStatus } from "../../../shared/kube/errors";
import type { KubeObject, ObjectRef, OwnerReference } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import type { Engine } from "../../engine/engine";
import type { Cache, Index } from "../../engine/watch/cache";
import type { WriteResult } from "../../engine/write/write-result";
import { readWhole } from "./live";
import type { Restarter, Restarters, RestartRequest } from "./restarter";

const JOB = { apiVersion: "batch/v1", kind: "Job" } as const;

/** A Job of a CronJob. */
interface CronJobRun {
  name: string;
  owner: OwnerReference;
  finished: boolean;
  marker: Marker | undefined;
}

/** Starts a Job from the stamped template and leaves the CronJob as it is, so the marker goes on the Job. */
export class CronJobRestarter implements Restarter, Restarters {
  readonly stampsTemplate = false;
  readonly runs: Cache<CronJobRun>;
  readonly #engine: Engine;
  readonly #runsOf: Index<CronJobRun>;

  constructor(engine: Engine, wake: (cronJob: ObjectRef) => void) {
    this.#engine = engine;
    this.runs = engine.watches.cache({
      type: JOB,
      project: (job, { name }) => {
        const owner = controllerOf(job.metadata);
        if (owner?.kind !== "CronJob") return undefined;
        return {
          name,
          owner,
          finished: hasFinished(job),
          marker: parseMarker(job.metadata.annotations?.[RELOADED]),
        };
      },
    });
    this.#runsOf = this.runs.index(({ owner }) => [owner.uid]);
    this.runs.changed.listen(({ meta, before, after }) => {
      const owner = (after ?? before)?.owner;
      if (owner) wake({ ...owner, namespace: meta.namespace });
    });
  }

  for(): Restarter {
    return this;
  }

  marker({ meta }: Workload): Marker | undefined {
    const markers = [...this.#runsOf.get(meta.uid)].flatMap(({ marker }) => marker ?? []);
    return markers.sort((a, b) => b.count - a.count)[0];
  }

  declines({ meta, suspended, forbidsConcurrency: exclusive }: Workload): Condition | undefined {
    const condition = (reason: string, summary: string, because: string): Condition => ({
      state: "inactive",
      reason,
      summary,
      message: `A change starts no Job, because ${because}; the next scheduled run reads the new config.`,
    });
    if (suspended)
      return condition("CronJobSuspended", "suspended: a change starts no Job", "the CronJob is suspended");
    // Reloader leaves no stamp on a CronJob, so a change that stayed due would run it a second time.
    if (this.#engine.writer.holdFor({ target: meta, cause: meta })?.reason === "StandingBy")
      return condition("LeftToReloader", "left to Reloader", "Reloader still runs and starts its own");
    // A Job that was started out of turn is not in the CronJob's own list of active ones.
    const running = exclusive && [...this.#runsOf.get(meta.uid)].find(({ finished }) => !finished);
    if (!running) return undefined;
    const because = `${running.name} is running and concurrencyPolicy allows no other`;
    return condition("ConcurrencyForbidden", "running: a change starts no Job", because);
  }

  async restart(order: RestartRequest): Promise<WriteResult> {
    const { meta } = order.workload;
    const name = jobName(meta.name, order.marker);
    const result = await this.#engine.writer.send({
      verb: "create",
      target: { ...JOB, namespace: meta.namespace, name },
      cause: meta,
      query: { fieldManager: STAMP_MANAGER },
      body: jobOf(await readWhole(this.#engine, order.workload), name, order),
    });
    const existed =
      result.outcome === "failed" && hasStatus(result.error, 409) && result.error.reason === "AlreadyExists";
    return existed ? { outcome: "written", object: undefined } : result;
  }
}

/** The same for every attempt at one restart. A CronJob's name has at most 52 characters, and a Job's 63. */
function jobName(cronJob: string, marker: string): string {
  return `${cronJob}-${createHash("sha256").update(marker).digest("hex").slice(0, 10)}`;
}

function jobOf(cronJob: KubeObject, name: string, { workload, marker, stamps }: RestartRequest): object {
  const { apiVersion, kind, uid } = workload.meta;
  const jobTemplate = fieldsAt(cronJob, "spec", "jobTemplate");
  const annotations = fieldsAt(jobTemplate, "metadata", "annotations");
  return {
    ...JOB,
    metadata: {
      name,
      labels: fieldsAt(jobTemplate, "metadata", "labels"),
      annotations: { "cronjob.kubernetes.io/instantiate": "manual", ...annotations, [RELOADED]: marker },
      ownerReferences: [{ apiVersion, kind, name: cronJob.metadata.name, uid, controller: true }],
    },
    spec: { ...fieldsAt(jobTemplate, "spec"), template: withStamps(templateOf(cronJob), stamps) },
  };
}
