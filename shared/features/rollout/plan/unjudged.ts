import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import type { PodState } from "../../common/replace/pod";
import type { PodOwner } from "../model/owner";

const Digests = v.record(v.string(), v.string());

/** The fields that the profile neither maps nor ignores, and the pods that are older than a change to them. It is stored. */
export const UnmappedHistory = v.object({
  current: Digests,
  older: v.array(v.object({ pods: v.array(v.string()), was: Digests })),
});
export type UnmappedHistory = v.InferOutput<typeof UnmappedHistory>;

/** Stands for a spec that Undrift never saw. */
export const UNSEEN_SPEC = "spec";

/** With nothing new, the result equals what was stored. */
export function updateUnmapped(
  stored: { unmapped?: UnmappedHistory } | undefined,
  { unmapped: current = {}, specWrittenAt = 0 }: PodOwner,
  pods: readonly PodState[],
): UnmappedHistory {
  // A record of release 0.1.0 has no such history, but its owner has been seen.
  const known = stored && (stored.unmapped ?? { current, older: [] });
  const present = pods.map(({ uid }) => uid).sort();
  const listed = new Set(known?.older.flatMap((entry) => entry.pods));
  const predating = pods.filter(({ createdAt }) => createdAt < specWrittenAt).map(({ uid }) => uid);
  const entries = known
    ? [...known.older, { pods: present.filter((uid) => !listed.has(uid)), was: known.current }]
    : [{ pods: predating.sort(), was: { ...current, [UNSEEN_SPEC]: "" } }];
  const left = new Set(present);
  const older = entries
    .map(({ pods: uids, was }) => ({ pods: uids.filter((uid) => left.has(uid)), was }))
    .filter(({ pods: uids, was }) => uids.length > 0 && !isDeepStrictEqual(was, current));
  return { current, older };
}

/** For each pod's UID, the paths that have changed since it was made. */
export function changedPaths({ current, older }: UnmappedHistory): Map<string, string[]> {
  return new Map(
    older.flatMap(({ pods, was }) => {
      const paths = Object.keys({ ...was, ...current }).filter((path) => was[path] !== current[path]);
      return pods.map((uid) => [uid, paths] as const);
    }),
  );
}
