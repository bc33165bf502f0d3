import { parsePausePeriod } from "../../shared/features/reload/annotations";
import type { Workload } from "../../shared/features/reload/model/workload";
import type { ObjectRef } from "../../shared/kube/objects";
import type { ReconcileResult } from "../engine/controller";
import type { Cache } from "../engine/watch/cache";
import { explainUnwritten } from "../engine/write/write-result";
import { timestamp, writeTo } from "./restart/restarter";
import type { ReloadServices } from "./services";

/** The latest time that a `Date` can show with a year of four digits. */
const FAR_FUTURE = Date.UTC(9999, 0);

/**
 * When a pause that we or Reloader began is over. It is read from the Deployment alone, so it survives a
 * restart. Undefined if there is none to end, or if its length cannot be read.
 */
function pauseEndsAt({ pausedAt, pausePeriod, suspended, marker }: Workload): number | undefined {
  if (pausedAt === undefined) return undefined;
  // After a resume by hand, the annotation would make the next pause by hand look like ours.
  if (!suspended) return marker ? 0 : undefined;
  const period = parsePausePeriod(pausePeriod);
  return period === undefined ? undefined : Math.min((Date.parse(pausedAt) || 0) + period, FAR_FUTURE);
}

/** Ends pause periods. It needs neither the ledger nor the sources, so a fault in those leaves no Deployment paused. */
export function setUpPauseReconciler(
  deployments: Cache<Workload>,
  { engine, settings, namespaces }: ReloadServices,
): void {
  const reconcile = async (object: ObjectRef): Promise<ReconcileResult> => {
    const workload = deployments.get(object);
    const endsAt = workload && !namespaces.excludes(object.namespace) ? pauseEndsAt(workload) : undefined;
    if (!workload || endsAt === undefined) return { findings: [] };
    if (endsAt > Date.now()) {
      const message = `Its rollout is paused to gather further changes, and resumes at ${timestamp(endsAt)}.`;
      const condition = {
        state: "pending",
        reason: "PausePeriod",
        summary: "in its pause period",
        message,
      } as const;
      return { findings: [{ object, ...condition }], requeueAfterMs: endsAt - Date.now() };
    }

    const result = await engine.writer.send({
      ...writeTo(workload),
      verb: "patch",
      intent: `end the pause of ${workload.pausedAt}`,
      body: { metadata: { annotations: { [settings.keys.pausedAt]: null } }, spec: { paused: false } },
    });
    if (result.outcome === "written") return { findings: [] };
    const { condition, ...next } = explainUnwritten(result, "end its pause period");
    return { findings: [{ object, ...condition }], ...next };
  };

  const dependsOn = [deployments, ...namespaces.views];
  const controller = engine.controller({ name: "reload-pause", feature: "reload", dependsOn, reconcile });
  deployments.changed.listen(({ meta, before, after }) => {
    if ((before?.pausedAt ?? after?.pausedAt) !== undefined) controller.enqueue(meta);
  });
  namespaces.changed.listen((namespace) => {
    for (const { meta, pausedAt } of deployments.values()) {
      if (pausedAt !== undefined && meta.namespace === namespace) controller.enqueue(meta);
    }
  });
}
