import * as v from "valibot";
import type { ObjectRef } from "../../../kube/objects";
import type { Condition } from "../report";
import type { PodState } from "./pod";

/** The eviction of one pod, and the wait for its replacement. It is stored before the eviction is sent. */
const ReplacementStep = v.object({
  victim: v.object({
    uid: v.string(),
    name: v.string(),
    group: v.optional(v.string()),
    slot: v.string(),
    graceMs: v.number(),
  }),
  /** The other pods of its slot. Any pod there that is not among them is the replacement. */
  peers: v.array(v.string()),
  revision: v.string(),
  /** The fields in which the victim is outdated. */
  fields: v.array(v.string()),
  /** The victim's `specHash`. If the canary has the same one, replacing pods does not help. */
  likeness: v.optional(v.string()),
  /** Set if the operator is asked in place of an eviction: the outdated pods that it has to replace, the victim among them. */
  asked: v.optional(v.array(v.string())),
  startedAt: v.number(),
  /** Undefined until the victim is known to be terminating or gone. */
  evictedAt: v.optional(v.number()),
});
export type ReplacementStep = v.InferOutput<typeof ReplacementStep>;

const RollHalt = v.object({
  reason: v.picklist(["NoEffect", "NotRecreated", "NotReady", "Flapping"]),
  message: v.string(),
});
export type RollHalt = v.InferOutput<typeof RollHalt>;

/** All that must outlive a crash. It is stored in clusters, so every release has to go on reading it. */
export const Roll = v.object({
  revision: v.string(),
  step: v.optional(ReplacementStep),
  halt: v.optional(RollHalt),
  /** The replacements made for this revision. None is evicted for it again. */
  made: v.array(v.string()),
  /** How many pods this roll has replaced. While that is none, the next is the canary. */
  replaced: v.number(),
  /** When pods were evicted, for about the last hour. */
  evictions: v.array(v.number()),
  retry: v.optional(v.string()),
});
export type Roll = v.InferOutput<typeof Roll>;

export interface RollTimings {
  minReadyMs: number;
  canaryMs: number;
  timeoutMs: number;
  /** An outdated pod that has been unready this long is replaced first. */
  stuckAfterMs: number;
}

export interface RollPod extends PodState {
  /** Undefined for a pod that must be available but is never evicted. */
  group: string | undefined;
  /** Where its replacement will appear: in its group, or on its node. */
  slot: string;
  /** The fields in which it is outdated. */
  outdated: readonly string[];
  /** Equal for pods that were made from the same spec. Given only where `outdated` is a guess. */
  specHash?: string;
  /** The object on which its operator is asked to restart it. Undefined for a pod that is evicted. */
  restartedThrough?: ObjectRef & { uid: string };
  leader: boolean;
  ordinal: number;
}

/** Why no pod is evicted just now. */
export interface EvictionWait extends Condition {
  /** When time alone may end it. */
  until?: number;
}

/** All that `planReplacement` knows of one owner. */
export interface ReplacementInput {
  /** Changes with the desired spec of the pods, but not with their number. */
  revision: string;
  pods: readonly RollPod[];
  sizes: ReadonlyMap<string, number>;
  /** The groups whose size is only how many pods they had. */
  unsized: readonly string[];
  /** A group that is smaller than this is not rolled. */
  minSize: number;
  /** Stops new evictions. The open step is still followed. */
  hold: EvictionWait | undefined;
  /** What the owner's controller has yet to do. Until it has, no replacement can be verified. */
  controllerBusy: string | undefined;
  retry: string | undefined;
  timings: RollTimings;
}

export function newRoll({ revision, retry }: Pick<ReplacementInput, "revision" | "retry">): Roll {
  return { revision, retry, made: [], replaced: 0, evictions: [] };
}

export function isReplacement(step: ReplacementStep, pod: Pick<RollPod, "uid" | "slot">): boolean {
  const isInSlot = step.asked !== undefined || pod.slot === step.victim.slot;
  return isInSlot && pod.uid !== step.victim.uid && !step.peers.includes(pod.uid);
}

/** Completes "Undrift did not". */
export function describeReplacement({
  name,
  restartedThrough,
}: Pick<RollPod, "name" | "restartedThrough">): string {
  return restartedThrough ? `ask the operator to restart ${name}` : `evict ${name}`;
}
