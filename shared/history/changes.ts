import * as v from "valibot";
import { ObjectRef, refKey } from "../kube/objects";

// The history as the ledger stores it and the agent serves it. Add optional fields only.

/** The name of the history's section of the ledger. */
export const HISTORY_SECTION = "history";
/** The path on the status port at which the agent sends its history, as one message. */
export const HISTORY_PATH = "/history";

/** One thing that happened to an object. */
export const HistoryEntry = v.object({
  at: v.string(),
  feature: v.string(),
  /** As in the log: `reloaded`, `mirror updated`, `evicted`, `fired`. Or `held`, `paused` and so on. */
  action: v.string(),
  object: ObjectRef,
  /** The mirror through which the change reached the object. */
  via: v.optional(ObjectRef),
  /** The owner of an evicted pod. */
  owner: v.optional(ObjectRef),
  reason: v.optional(v.string()),
  /** For a firing: the trigger, and what it did. */
  detail: v.optional(v.string()),
  /** Set if the same thing happened again soon after. */
  repeats: v.optional(v.object({ count: v.number(), lastAt: v.string() })),
});
export type HistoryEntry = v.InferOutput<typeof HistoryEntry>;

const CAUSE = {
  /** The object that was changed. Where mirrors passed the change on, this is the first source. */
  source: ObjectRef,
  /** The `resourceVersion` with which it got the change, if that is known. */
  version: v.optional(v.string()),
  /** The names of the keys or fields that changed. Absent if the agent did not see them change. */
  keys: v.optional(v.array(v.string())),
  /** The field manager that made the change. Absent if that cannot be known. */
  writer: v.optional(v.string()),
};

/** A change to an object, and what followed from it, oldest first. */
export const Change = v.object({ ...CAUSE, entries: v.array(HistoryEntry) });
export type Change = v.InferOutput<typeof Change>;
export type Cause = Omit<Change, "entries">;

/** One record of the ledger. `dropped` has, by namespace, the time of the newest entry that had to make room. */
export const HistoryRecord = v.object({
  changes: v.array(Change),
  dropped: v.optional(v.record(v.string(), v.string())),
});
export type HistoryRecord = v.InferOutput<typeof HistoryRecord>;

export const HistoryMessage = v.object({
  records: v.array(HistoryRecord),
  /** How long the agent keeps an entry. It records none if this is 0. Absent if the agent was not asked. */
  maxAgeMs: v.optional(v.number()),
  /** Why some of the history cannot be read or stored. */
  problem: v.optional(v.string()),
});
export type HistoryMessage = v.InferOutput<typeof HistoryMessage>;

/** Changes of one object that have no version count as one while their entries follow each other this closely. */
const SAME_CHANGE_MS = 10 * 60_000;

export function causeKey({ source, version, keys, writer }: Cause): string {
  return `${refKey(source)} ${version ?? JSON.stringify([keys, writer])}`;
}

export function lastTimeOf({ at, repeats }: HistoryEntry): string {
  return repeats?.lastAt ?? at;
}

/** Joins the parts of each change that lie in several records. The result is in the order of first entries. */
export function mergeChanges(parts: readonly Change[]): Change[] {
  const byTime = parts
    .flatMap(({ entries, ...cause }) => entries.map((entry) => ({ cause, entry })))
    .sort((a, b) => Date.parse(a.entry.at) - Date.parse(b.entry.at));
  const merged: Change[] = [];
  const latest = new Map<string, { change: Change; endsAt: number }>();
  for (const { cause, entry } of byTime) {
    const key = causeKey(cause);
    let open = latest.get(key);
    if (!open || (cause.version === undefined && Date.parse(entry.at) - open.endsAt > SAME_CHANGE_MS)) {
      open = { change: { ...cause, entries: [] }, endsAt: 0 };
      latest.set(key, open);
      merged.push(open.change);
    }
    addCause(open.change, cause);
    open.change.entries.push(entry);
    open.endsAt = Math.max(open.endsAt, Date.parse(lastTimeOf(entry)));
  }
  return merged;
}

/** Features learn different things of one change, and an agent that has restarted knows less of it. */
export function addCause(change: Cause, { keys, writer }: Cause): void {
  if (writer) change.writer ??= writer;
  if (keys?.some((key) => !change.keys?.includes(key))) {
    change.keys = [...new Set([...(change.keys ?? []), ...keys])].sort();
  }
}

/** The changes with only the entries that are wanted. A change with none left is left out. */
export function filterEntries(
  changes: readonly Change[],
  isWanted: (entry: HistoryEntry, cause: Cause) => boolean,
): Change[] {
  return changes
    .map((change) => ({ ...change, entries: change.entries.filter((entry) => isWanted(entry, change)) }))
    .filter(({ entries }) => entries.length > 0);
}
