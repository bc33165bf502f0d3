import * as v from "valibot";
import { digest, type Leaves } from "../leaves";
import { HASHED, type PodGroup } from "../model/desired";
import { leavesOf, type OwnedPod } from "../model/owned-pod";
import { comparePod, digestInPod, isResource, type SpecDigests, specDigestsOf } from "./compare";

/**
 * What each pod of one group was made from, in digests and never in values. It tells a changed spec from
 * a changed pod. It is stored in clusters, so every release has to go on reading it.
 */
export const GroupHistory = v.object({
  group: v.string(),
  current: v.string(),
  previous: v.optional(v.string()),
  changedAt: v.number(),
  revisions: v.record(v.string(), v.record(v.string(), v.tuple([v.string(), v.string()]))),
  /** From a pod's UID to its revision. */
  pods: v.record(v.string(), v.string()),
  /** Leaves that a replacement did not take on, each with the digest of the value that it should have. */
  muted: v.record(v.string(), v.string()),
});
export type GroupHistory = v.InferOutput<typeof GroupHistory>;

export interface HistoryContext {
  now: number;
  /** An operator may go on making pods from the old spec for this long. */
  settleMs: number;
  /** The open step, if it is for the present spec. */
  replacing?: { victim: string; replacements: readonly string[] };
  /** Whether the operator rolls a change at this path. It makes new pods at once then, and from the new spec. */
  operatorRolls?(source: string): boolean;
  /** The history that another profile of the kind has left. */
  former?: GroupHistory;
}

/** Updates the history from the group as it is now. With nothing new, the result equals `known`. */
export function updateHistory(
  known: GroupHistory | undefined,
  group: PodGroup,
  pods: readonly OwnedPod[],
  arrivals: HistoryContext,
): GroupHistory {
  const { replacing, former, operatorRolls } = arrivals;
  const revisions = { ...known?.revisions };
  const store = (past: SpecDigests): string => {
    const id = digest(JSON.stringify(sorted(past)));
    revisions[id] ??= sorted(past);
    return id;
  };
  const wanted = specDigestsOf(group);
  const current = store(wanted);
  const outgoing = known && known.current !== current ? known.current : undefined;
  const previous = outgoing ?? known?.previous;
  const changedAt = outgoing ? arrivals.now : (known?.changedAt ?? 0);

  const digestsOfNewPod = (pod: OwnedPod): SpecDigests => {
    const leaves = leavesOf(pod);
    if (!leaves) return wanted;
    const victim = replacing?.replacements.includes(pod.uid) ? known?.pods[replacing.victim] : undefined;
    const before = known && (revisions[victim ?? previous ?? current] ?? wanted);
    const mayBeOld = !victim && before && pod.createdAt < changedAt + arrivals.settleMs;
    const mayLag = (key: string): boolean =>
      !isMapped(key) && !operatorRolls?.((wanted[key] ?? before?.[key])?.[1] ?? "");
    const past = mayBeOld
      ? { ...pick(wanted, (key) => !mayLag(key)), ...pick(before, mayLag) }
      : stillLacking(wanted, former, pod);
    for (const { key, source, due } of comparePod(group, wanted, leaves, before ?? wanted, true)) {
      // At first sight, whatever differs is taken for older drift, unless the pod is known to be resized.
      const isOutdated = before ? due : !(pod.resized && isResource(key));
      if (isOutdated && isMapped(key)) copyFromPod(past, key, source, leaves);
    }
    return past;
  };
  const revisionOf = (pod: OwnedPod): string => {
    const id = known?.pods[pod.uid];
    if (id === undefined) return store(digestsOfNewPod(pod));
    return outgoing ? store(caughtUp(revisions[id] ?? {}, revisions[outgoing] ?? {}, leavesOf(pod))) : id;
  };

  // The victim outlives its pod here, because its replacement is checked for what the victim lacked.
  const victim = pick(known?.pods ?? {}, (uid) => uid === replacing?.victim);
  const byPod = sorted({ ...victim, ...Object.fromEntries(pods.map((pod) => [pod.uid, revisionOf(pod)])) });
  const { muted = {} } = known ?? former ?? {};
  const inUse = new Set([current, previous, ...Object.values(byPod)]);
  return {
    group: group.name,
    current,
    previous,
    changedAt,
    revisions: sorted(pick(revisions, (id) => inUse.has(id))),
    pods: byPod,
    muted: pick(muted, (key) => muted[key] === (wanted[key]?.[0] ?? "")),
  };
}

/** Mutes the leaves until the owner gives them other values. */
export function mute(history: GroupHistory, keys: readonly string[]): GroupHistory {
  const wanted = history.revisions[history.current] ?? {};
  const muted = Object.fromEntries(keys.map((key) => [key, wanted[key]?.[0] ?? ""]));
  return { ...history, muted: { ...history.muted, ...muted } };
}

/** What is wanted, but for the hashed values that the pod lacked under the former profile and that this one asks for too. */
function stillLacking(wanted: SpecDigests, former: GroupHistory | undefined, { uid }: OwnedPod): SpecDigests {
  const [made, asked] = [former?.pods[uid], former?.current].map((id) => former?.revisions[id ?? ""]);
  if (!made || !asked) return { ...wanted };
  return pick(
    wanted,
    (key) => isMapped(key) || asked[key]?.[0] !== wanted[key]?.[0] || made[key]?.[0] === asked[key]?.[0],
  );
}

/** Where a pod agreed with the spec that has just been left, it counts as made from it, however it got there. */
function caughtUp(past: SpecDigests, outgoing: SpecDigests, pod: Leaves | undefined): SpecDigests {
  const result = { ...past };
  for (const [key, [, source]] of Object.entries({ ...past, ...outgoing })) {
    if (pod && isMapped(key) && digestInPod(pod, key) === outgoing[key]?.[0])
      copyFromPod(result, key, source, pod);
  }
  return result;
}

function copyFromPod(past: SpecDigests, key: string, source: string, pod: Leaves): void {
  const carried = digestInPod(pod, key);
  if (carried === undefined) delete past[key];
  else past[key] = [carried, source];
}

function isMapped(key: string): boolean {
  return !key.startsWith(HASHED);
}

function pick<Value>(record: Record<string, Value>, keep: (key: string) => boolean): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter(([key]) => keep(key)));
}

function sorted<Value>(record: Record<string, Value>): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1)));
}
