import {
  type Cause,
  type Change,
  filterEntries,
  type HistoryEntry,
  type HistoryMessage,
  lastTimeOf,
  mergeChanges,
} from "../../history/changes";
import { historyLines, toSeconds } from "../../history/format";
import type { ObjectRef } from "../../kube/objects";
import { formatDuration } from "../../util/duration";
import { count, listOf } from "../../util/text";

export interface HistoryQuery {
  /** In milliseconds. By default, all that the agent keeps. */
  sinceMs?: number;
  namespace?: string;
  /** Selects what happened to these objects, through them, or because of them. */
  isWanted?(object: ObjectRef): boolean;
  /** What the reader must know of how the objects were chosen. */
  notice?: string;
}

export interface HistoryReport {
  changes: Change[];
  /** Why there may have been more than is shown. */
  notices: string[];
}

/** Every object that the history names. */
export function objectsIn(histories: readonly HistoryMessage[]): ObjectRef[] {
  return histories
    .flatMap(({ records }) => records.flatMap(({ changes }) => changes))
    .flatMap((change) => change.entries.flatMap((entry) => objectsOf(entry, change)));
}

function objectsOf({ object, via, owner }: HistoryEntry, { source }: Cause): ObjectRef[] {
  return [object, source, via ?? [], owner ?? []].flat();
}

export function reportHistory(
  histories: readonly HistoryMessage[],
  query: HistoryQuery,
  now: number,
): HistoryReport {
  const { sinceMs = Number.POSITIVE_INFINITY, namespace, isWanted = () => true } = query;
  const isInScope = (object: ObjectRef): boolean =>
    !namespace || (object.namespace ?? (object.kind === "Namespace" ? object.name : namespace)) === namespace;
  const parts = histories.flatMap(({ records, maxAgeMs = sinceMs }) =>
    filterEntries(
      records.flatMap(({ changes }) => changes),
      (entry) => now - Date.parse(lastTimeOf(entry)) <= Math.min(sinceMs, maxAgeMs || sinceMs),
    ),
  );
  // Merging comes first, because another object's entry may be the one that knows the change's writer.
  const changes = filterEntries(mergeChanges(parts), (entry, cause) =>
    objectsOf(entry, cause).some((object) => isInScope(object) && isWanted(object)),
  );
  const notices = [...histories.flatMap((history) => noticesOn(history, query, now)), query.notice ?? []];
  return { changes, notices: [...new Set(notices.flat())] };
}

function noticesOn(
  { records, maxAgeMs, problem }: HistoryMessage,
  query: HistoryQuery,
  now: number,
): string[] {
  const { sinceMs, namespace } = query;
  const dropped = records
    .flatMap((record) => Object.entries(record.dropped ?? {}))
    .filter(
      ([name, at]) =>
        (!namespace || name === namespace) && now - Date.parse(at) < (sinceMs ?? maxAgeMs ?? now),
    );
  const until = dropped
    .map(([, at]) => at)
    .sort()
    .at(-1);
  const names = listOf(dropped.map(([name]) => name || "cluster-scoped objects").sort());
  return [
    problem,
    maxAgeMs === 0 && "The agent records no history, because its --history-max-age is 0.",
    maxAgeMs && sinceMs && sinceMs > maxAgeMs && `The agent keeps only the last ${formatDuration(maxAgeMs)}.`,
    until && `The history was full, so some entries of ${names} up to ${toSeconds(until)} are gone.`,
  ].filter((notice) => typeof notice === "string");
}

/** `subject` completes "History of". */
export function reportLines(
  { changes }: HistoryReport,
  subject: string,
  sinceMs: number | undefined,
): string[] {
  const period = sinceMs === undefined ? "" : ` in the last ${formatDuration(sinceMs)}`;
  const total = changes.length > 0 ? count(changes.length, "change") : "nothing is recorded";
  return [`History of ${subject}${period}: ${total}.`, ...historyLines(changes)];
}

/** `secret/tls in namespace certs`. Empty if there is neither an object nor a namespace. */
export function describeHistoryTarget({
  kind,
  name,
  namespace,
}: Partial<Record<"kind" | "name" | "namespace", string>>): string {
  const object = [kind, name].filter(Boolean).join("/");
  return [object, namespace && `namespace ${namespace}`].filter(Boolean).join(" in ");
}
