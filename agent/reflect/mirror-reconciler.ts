import { detailsOf, type MirrorAction, planMirror } from "../../shared/features/reflect/plan-mirror";
import { type ObjectRef, refKey } from "../../shared/kube/objects";
import type { Report } from "../../shared/protocol/report";
import { listOf } from "../../shared/util/text";
import type { ReconcileResult } from "../engine/controller";
import type { Engine } from "../engine/engine";
import { explainUnwritten, type Requeue } from "../engine/write/write-result";
import { DeletionGuard } from "./deletion-guard";
import type { MirrorCache } from "./mirror-cache";
import { FORGET_REVERTS_MS, RevertTracker } from "./revert-tracker";
import { writeFor } from "./writes";

/** Brings one name in one namespace up to date: plans, writes, and reports. */
export class MirrorReconciler {
  readonly #engine: Engine;
  readonly #catalog: MirrorCache;
  readonly #guard: DeletionGuard;
  readonly #reverts = new RevertTracker();

  constructor(engine: Engine, catalog: MirrorCache, graceMs: number) {
    this.#engine = engine;
    this.#catalog = catalog;
    this.#guard = new DeletionGuard(engine, graceMs);
  }

  async reconcile(target: ObjectRef): Promise<ReconcileResult> {
    const situation = this.#catalog.stateOf(target);
    const { action, report, conflicts } = planMirror(situation);
    if (action?.type !== "delete") this.#guard.endGracePeriod(target);
    const origin = this.#catalog.cache.get(target)?.origin;
    const actions: Report["actions"] = this.#engine.watches.metaOf(target)?.paused ? ["resume"] : undefined;

    const setback = action && (await this.#carryOut(action, target));
    if (action && setback) {
      const { condition, ...again } = setback;
      const source = this.#sourceOf(action);
      const details = [
        ...(report?.details ?? []),
        ...(action.type === "update" ? detailsOf(action.differences) : []),
      ];
      const unwritten = {
        object: target,
        origin,
        details: details.length > 0 ? details : undefined,
        parent: source,
        related: [source],
        actions,
        ...condition,
      };
      return { findings: [unwritten, ...conflicts], ...again };
    }

    const { existing: occupant } = situation;
    if (occupant.is !== "mirror") this.#reverts.forget(refKey(target));
    const reverted =
      occupant.is === "mirror" ? this.#reverts.reportOn(occupant.mirror, performance.now()) : undefined;
    return {
      findings: [report ? { ...report, origin, actions } : [], reverted ?? [], conflicts].flat(),
      requeueAfterMs: reverted && FORGET_REVERTS_MS,
    };
  }

  #sourceOf(action: MirrorAction): ObjectRef {
    return action.type === "delete" ? this.#catalog.ref(action.mirror.source) : action.source.meta;
  }

  #isStillDue(planned: MirrorAction, target: ObjectRef): boolean {
    const { action } = planMirror(this.#catalog.stateOf(target));
    const revisionOf = (one: MirrorAction): string => (one.type === "delete" ? "" : one.source.revision);
    return action?.type === planned.type && revisionOf(action) === revisionOf(planned);
  }

  #selectsByLabel(source: ObjectRef): boolean {
    const rules = this.#catalog.cache.get(source)?.source?.rules;
    return (rules?.allowed.selector ?? rules?.auto?.selector) !== undefined;
  }

  async #carryOut(action: MirrorAction, target: ObjectRef): Promise<Requeue | undefined> {
    const { writer, journal } = this.#engine;
    const source = this.#sourceOf(action);
    const write = {
      ...writeFor(action, target, new Date()),
      stillDue: () => this.#isStillDue(action, target),
    };

    const blind = this.#catalog.cache.blindSpot(target.namespace);
    if (blind) return { condition: blind };
    const grace =
      action.type === "delete" && action.because === "SourceGone" && this.#guard.gracePeriod(target, source);
    if (grace) return grace;
    const hold = writer.holdFor(write);
    const doubt =
      !hold &&
      action.type === "delete" &&
      (await this.#guard.checkLiveSource(target, source, this.#selectsByLabel(source)));
    if (doubt) return doubt;

    const result = hold ? { outcome: "held" as const, ...hold } : await writer.send(write);
    const keys = action.type === "update" ? action.differences.map(({ key }) => key) : undefined;
    if (result.outcome !== "written") {
      return explainUnwritten(
        result,
        `${action.type} the mirror${keys ? `, which differs in ${listOf(keys)}` : ""}`,
      );
    }
    if (action.type === "update")
      this.#reverts.noteRepair(action.mirror, action.source.revision, performance.now());
    journal.record({
      feature: "reflect",
      action: `mirror ${action.type}d`,
      source,
      target,
      keys,
      manager: action.type === "delete" ? undefined : action.source.meta.writer,
      reason: action.type === "delete" ? action.because : undefined,
    });
    return undefined;
  }
}
