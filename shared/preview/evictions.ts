import { choosePod } from "../features/common/replace/choose-pod";
import { controllerUidOf } from "../features/common/replace/pod";
import type { EvictionWait } from "../features/common/replace/roll";
import { ROLLOUT } from "../features/rollout/annotations";
import { readOwnedPod } from "../features/rollout/model/owned-pod";
import type { OwnerKind, PodOwner } from "../features/rollout/model/owner";
import { readRevision } from "../features/rollout/model/workload-kinds";
import { type Assessment, assess } from "../features/rollout/plan/assess";
import { findStop } from "../features/rollout/plan/gates";
import { replacementInputOf } from "../features/rollout/plan/roll";
import { listOf } from "../util/text";
import { type Outcomes, type PreviewContext, pauseOf } from "./context";
import { hasNewTemplate } from "./edits";
import { type ObjectSet, refTo, summaryOf, type TypedObject } from "./objects";
import { ownedAmong } from "./owned-pods";
import type { WorkloadVersions } from "./restarts";
import type { Effect } from "./result";
import { agentFor } from "./settings";

/** Waiting is left out: it decides when a pod is evicted, and not whether it is. */
const NO_WAITING = { settleMs: 0, minReadyMs: 0, canaryMs: 0, timeoutMs: 0, stuckAfterMs: 0 };

/** What one version of an owner means for its pods. */
interface OwnerPlan {
  assessment: Assessment;
  outdated: Assessment["pods"];
  /** Why no pod is evicted until a person acts. */
  obstacle: (Pick<EvictionWait, "message"> & { reason: string }) | undefined;
}

/**
 * What rollout does about an owner whose spec is edited, or whose config changes. `reload` is the effect of that
 * config, if it is an eviction.
 */
export async function previewEvictions(
  versions: WorkloadVersions,
  reload: Effect | undefined,
  outcomes: Outcomes,
  context: PreviewContext,
): Promise<Effect | undefined> {
  const { ownerKind: kind, before, after } = versions;
  const object = refTo(after);
  const owner = kind?.read(after, summaryOf(after));
  if (!kind || !owner || (!reload && (before === after || owner.onRequestOnly))) return undefined;
  if (owner.unsupported) {
    const { reason, message } = owner.unsupported;
    return reload && { ...reload, effect: "stays-stale", reason, message };
  }

  const { children, pods } = await readPods(kind, owner, context);
  const hasPods = context.lister.reader.isCluster && !context.lister.isForbidden("Pod", object.namespace);
  const plan = (version: PodOwner, objects: ObjectSet, last?: OwnerPlan, cause?: string): OwnerPlan => {
    const completed = kind.complete?.(version, children) ?? version;
    const request = cause === undefined ? undefined : { token: "preview", cause, sources: [] };
    const { now } = context;
    const assessment = assess(kind, { owner: completed, pods, request }, last?.assessment.record, {
      now,
      settleMs: 0,
    });
    const input = replacementInputOf(completed, assessment, {
      kind,
      timings: NO_WAITING,
      specChangedAt: 0,
      now,
    });
    // A hold that time ends, such as a closed window, must not hide an obstacle behind it.
    const hold = input.hold?.state === "pending" ? undefined : input.hold;
    const choice = choosePod(assessment.record.roll, { ...input, hold }, now);
    const wait = findStop(completed) ?? (choice && "wait" in choice ? choice.wait : undefined);
    const outdated = assessment.pods.filter((pod) => pod.outdated.length > 0 && pod.group !== undefined);
    return {
      assessment,
      outdated,
      obstacle: obstacleFor(version, objects, context) ?? (wait?.state === "pending" ? undefined : wait),
    };
  };

  const present = kind.read(before, summaryOf(before));
  const was = present && !present.unsupported ? plan(present, outcomes.before) : undefined;
  // The controller has yet to name the revision of a new template, so every pod is behind it.
  const newTemplate = kind.comparedBy === "template" && !owner.onRequestOnly && hasNewTemplate(before, after);
  const is = plan(
    owner,
    outcomes.after,
    was,
    newTemplate ? "spec.template" : reload && `${reload.cause.kind} ${reload.cause.name}`,
  );

  const hasNewSpec =
    newTemplate ||
    reload !== undefined ||
    (was !== undefined && was.assessment.revision !== is.assessment.revision);
  const isReleased = !is.obstacle && (!was || was.obstacle !== undefined);
  if (hasPods ? is.outdated.length === 0 || !(hasNewSpec || isReleased) : !hasNewSpec) return undefined;

  const common = {
    object,
    cause: reload?.cause ?? object,
    pods: hasPods ? is.outdated.map(({ name }) => name).sort() : undefined,
  };
  const fields = listOf([...new Set(is.outdated.flatMap((pod) => pod.outdated))]) || "their spec";
  const change = reload
    ? `The pods are outdated, because ${reload.message}`
    : `The pods are outdated in ${fields}.`;
  return is.obstacle
    ? {
        effect: "stays-stale",
        ...common,
        reason: is.obstacle.reason,
        message: `${change} ${is.obstacle.message}`,
      }
    : {
        effect: "evict",
        ...common,
        reason: reload?.reason ?? "PodsOutdated",
        message: `${change} Undrift ${owner.asksOperator ? "asks the operator to restart them" : "evicts them one at a time"}.`,
      };
}

function obstacleFor(
  { ref, settings }: PodOwner,
  objects: ObjectSet,
  { agents }: PreviewContext,
): OwnerPlan["obstacle"] {
  const agent = agentFor(agents, "rollout", ref.namespace);
  if (!agent) return { reason: "NamespaceNotWatched", message: `No agent rolls pods in ${ref.namespace}.` };
  if (!settings.optedIn)
    return { reason: "NeedsOptIn", message: `Set ${ROLLOUT} to "true" to have Undrift replace them.` };
  const pause = pauseOf([ref], agent, objects);
  return pause ? { reason: "Paused", message: `Undrift evicts no pod, because ${pause}.` } : undefined;
}

async function readPods(kind: OwnerKind, owner: PodOwner, { lister }: PreviewContext) {
  const { ref, uid } = owner;
  const list = async (resource: OwnerKind["children"]): Promise<TypedObject[]> => {
    if (!resource || !lister.reader.isCluster) return [];
    const { type, labelSelector, metadataOnly } = resource;
    return lister.listIn(type, new Set([ref.namespace ?? ""]), { labelSelector, metadataOnly });
  };
  if (kind.comparedBy !== "template") {
    const owned = await ownedAmong(await list(kind.pods), kind, owner, lister.reader);
    return { children: [], pods: "pods" in owned ? owned.pods : [] };
  }
  const children = (await list(kind.children))
    .filter((child) => controllerUidOf(child) === uid)
    .flatMap((child) => readRevision(child) ?? []);
  const controllers = new Set([uid, ...children.map((child) => child.uid)]);
  const pods = (await list(kind.pods)).filter((pod) => controllers.has(controllerUidOf(pod) ?? ""));
  return { children, pods: pods.flatMap((pod) => readOwnedPod(pod, kind) ?? []) };
}
