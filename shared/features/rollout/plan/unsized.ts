import * as v from "valibot";
import type { RollPod } from "../../common/replace/roll";
import type { PodGroup } from "../model/desired";

/** It is stored. */
export const GroupScaling = v.object({
  group: v.string(),
  counters: v.record(v.string(), v.number()),
  /** By how many pods the group was scaled down, of which none has gone yet. */
  leaving: v.number(),
});
type GroupScaling = v.InferOutput<typeof GroupScaling>;

export interface PodCounts {
  counts?: [group: string, count: number][];
  scaling?: GroupScaling[];
}

/**
 * Counts the pods of groups that state no size. During a roll a missing pod may have been lost, so a count
 * shrinks only as far as some number of pods in the spec has been lowered.
 */
export function countUnsized(
  groups: readonly PodGroup[],
  pods: readonly RollPod[],
  frozen: PodCounts,
  isStepOpen: boolean,
): Required<PodCounts> {
  const counted = groups
    .filter(({ size }) => size === undefined)
    .map(({ name, counters = {} }) => {
      const present = pods.filter(({ group, terminating }) => group === name && !terminating).length;
      const before = new Map(frozen.counts).get(name) ?? present;
      const known = frozen.scaling?.find(({ group }) => group === name);
      const lowered = Object.entries(known?.counters ?? {})
        .filter(([, was]) => was <= before)
        .reduce((sum, [path, was]) => sum + Math.max(0, was - (counters[path] ?? was)), 0);
      const leaving = (known?.leaving ?? 0) + lowered;
      // While a step is open, its own pod is missing too.
      const gone = isStepOpen ? lowered : Math.min(leaving, Math.max(0, before - present));
      const count = Math.max(before - gone, isStepOpen ? 0 : present);
      return { count, scaling: { group: name, counters, leaving: leaving - gone } };
    });
  return {
    counts: counted.map(({ count, scaling }) => [scaling.group, count]),
    scaling: counted.map(({ scaling }) => scaling),
  };
}
