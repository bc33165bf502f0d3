import type { Report } from "../../shared/features/common/report";
import { lastActionOf } from "../../shared/features/reflect/last-action";
import { type MirrorAction, mirrorFields, planMirror } from "../../shared/features/reflect/plan-mirror";
import { type ObjectRef, refKey } from "../../shared/kube/objects";
import { listOf } from "../../shared/util/text";
import type { ReconcileResult } from "../engine/controller";
import type { Engine } from "../engine/engine";
import { explainUnwritten, type Requeue } from "../engine/write/write-result";
import { DeletionGuard } from "./deletion-guard";
import type { MirrorCache } from "./mirror-cache";
import { FORGET_REVERTS_MS, RevertTracker } from "./revert-tracker";
import { writeFor } from "./writes";

/** What is wrong with a mirror while the action has not been done. */
const DRIFT = {
  create: "mirror is missing",
  update: "mirror is stale",
  delete: "mirror is no longer wanted",
} as const satisfies Record<MirrorAction["type"], string>;

/** Brings one name in one namespace up to date: it plans, writes and reports. */
export class MirrorReconciler {
  readonly #engine: Engine;
  readonly #objects: MirrorCache;
  readonly #deletions: DeletionGuard;
  readonly #reverts = new RevertTracker();

  constructor(engine: Engine, objects: MirrorCache, gracePeriodMs: number) {
    this.#engine = engine;
    this.#objects = objects;
    this.#deletions = new DeletionGuard(engine, gracePeriodMs);
  }

  async reconcile(target: ObjectRef): Promise<ReconcileResult> {
    const state = this.#objects.stateOf(target);
    const { action, report, conflicts } = planMirror(state);
    if (action?.type !== "delete") this.#deletions.endGracePeriod(target);
    const mirror = state.existing.is === "mirror" ? state.existing.mirror : undefined;
    const origin = this.#objects.cache.get(target)?.origin;
    const actions: Report["actions"] = this.#engine.watches.metaOf(target)?.paused ? ["resume"] : undefined;
    const complete = (draft: Report): Report => ({
      ...draft,
      origin,
      actions,
      lastAction: this.#lastAction(draft),
    });

    const unwritten = action && (await this.#apply(action, target));
    if (action && unwritten) {
      const { condition, ...requeue } = unwritten;
      const source = this.#sourceOf(action);
      const fields = mirrorFields(mirror, action.type === "update" ? action.differences : []);
      const finding = complete({
        object: target,
        parent: source,
        related: [source],
        ...fields,
        ...condition,
      });
      return { findings: [finding, ...conflicts], ...requeue };
    }

    if (!mirror) this.#reverts.forget(refKey(target));
    const reverted = mirror && this.#reverts.reportOn(mirror, performance.now());
    return {
      findings: [report ? complete(report) : [], reverted ?? [], conflicts].flat(),
      requeueAfterMs: reverted && FORGET_REVERTS_MS,
    };
  }

  /** Reads the cache again, because it holds the result of a write that was just made. */
  #lastAction({ object, parent, state }: Report): Report["lastAction"] {
    const mirror = this.#objects.cache.get(object)?.mirror;
    // A declared mirror that is not in sync may name another source than it did at the last write.
    const isSourceKnown = mirror?.automatic || state === "in-sync";
    return lastActionOf(mirror?.ownStamp, parent && isSourceKnown ? [parent] : []);
  }

  #sourceOf(action: MirrorAction): ObjectRef {
    return action.type === "delete" ? this.#objects.ref(action.mirror.source) : action.source.meta;
  }

  #isStillDue(planned: MirrorAction, target: ObjectRef): boolean {
    const { action } = planMirror(this.#objects.stateOf(target));
    const revisionOf = (one: MirrorAction): string => (one.type === "delete" ? "" : one.source.revision);
    return action?.type === planned.type && revisionOf(action) === revisionOf(planned);
  }

  #selectsByLabel(source: ObjectRef): boolean {
    const rules = this.#objects.cache.get(source)?.source?.rules;
    return (rules?.allowed.selector ?? rules?.auto?.selector) !== undefined;
  }

  /** Sends the action's write. Returns undefined if it was written, and otherwise why not. */
  async #apply(action: MirrorAction, target: ObjectRef): Promise<Requeue | undefined> {
    const { writer, journal } = this.#engine;
    const source = this.#sourceOf(action);
    const write = {
      ...writeFor(action, target, new Date()),
      stillDue: () => this.#isStillDue(action, target),
    };

    const unreadable = this.#objects.cache.whyUnreadable(target.namespace);
    if (unreadable) return { condition: unreadable };
    if (action.type === "delete" && action.because === "SourceGone") {
      const gracePeriod = this.#deletions.gracePeriod(target, source);
      if (gracePeriod) return gracePeriod;
    }
    const hold = writer.holdFor(write);
    if (action.type === "delete" && !hold) {
      const conflict = await this.#deletions.checkLiveSource(target, source, this.#selectsByLabel(source));
      if (conflict) return conflict;
    }

    const result = hold ? { outcome: "held" as const, ...hold } : await writer.send(write);
    const keys = action.type === "update" ? action.differences.map(({ key }) => key) : undefined;
    if (result.outcome !== "written") {
      const purpose = `${action.type} the mirror${keys ? `, which differs in ${listOf(keys)}` : ""}`;
      return explainUnwritten(result, purpose, DRIFT[action.type]);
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
